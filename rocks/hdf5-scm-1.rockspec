rockspec_format = '3.0'
package = 'hdf5'
version = 'scm-1'
source = { url = 'file://build/rocks/moonflow.tar.gz' }
description = { summary = "Stands for Moonflow's hdf5 package", license = 'BSD-3-Clause' }
dependencies = { 'moonflow' }
build = { type = 'none' }
