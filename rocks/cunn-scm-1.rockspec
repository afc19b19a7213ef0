rockspec_format = '3.0'
package = 'cunn'
version = 'scm-1'
source = { url = 'file://build/rocks/moonflow.tar.gz' }
description = { summary = "Stands for Moonflow's cunn package", license = 'BSD-3-Clause' }
dependencies = { 'moonflow' }
build = { type = 'none' }
