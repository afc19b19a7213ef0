rockspec_format = '3.0'
package = 'paths'
version = 'scm-1'
source = { url = 'file://build/rocks/moonflow.tar.gz' }
description = { summary = "Stands for Moonflow's paths package", license = 'MIT' }
dependencies = { 'moonflow' }
build = { type = 'none' }
