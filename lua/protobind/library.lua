---Gives the functions of THProto.h.
return require 'torch.internal.optionalLibrary' {
   name = 'THProto',
   type = 'THProtoField',
   lack = 'cannot read or write protobuf files: install libprotobuf and a C++ compiler '
      .. '(Debian: libprotobuf-dev libprotoc-dev g++)',
   needs = 'libprotobuf (Debian: libprotobuf-dev)',
}
