rockspec_format = '3.0'
package = 'nngraph'
version = 'scm-1'
source = { url = 'file://build/rocks/moonflow.tar.gz' }
description = { summary = "Stands for Moonflow's nngraph package", license = 'MIT' }
dependencies = { 'moonflow' }
build = { type = 'none' }
