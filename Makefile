# Short names for the common tasks. CMake does the building, and each target first installs the
# packages that it lacks.
#
#   make          build build/bin/th              make lint     check style, and look for faults
#   make demo     train a net on Fashion-MNIST    make format   put the source in that style
#   make test     run the specs                   make bench    time Moonflow against PyTorch
#   make docs     build the manual in build/docs
#   make test-pytorch   compare the values and gradients of random cases with PyTorch's
#   make test-huggingface  compare real models and tokenizers with Hugging Face's
#   make test-onnx      compare loaded and exported models with ONNX Runtime
#   make test-tensorboard, make test-jupyter   try the logs and the kernel with those programs
#   make test-threads   run threads and loaders under ThreadSanitizer, built in build/tsan
#   make test-cuda-host run the CUDA back end on an emulation, which needs CUDA but no GPU
#   make test-cuda-budgets  count what models ask of a GPU, and have cuDNN plan them, likewise
#   make test-sanitize  run the specs under AddressSanitizer and UBSan, built in build/sanitize
#   make fuzz           feed the readers damaged files in that build, for ten minutes each
#   make test-long      a million senseless calls, long training runs, kills and huge tensors
#   make gpu-check      build for this machine's GPU, run the CUDA checks on it, and time it
#   make gpu-bundle     pack what gpu-check needs on a machine without a network
#   make install  install under PREFIX            make rocks    pack source rocks in build/rocks
#   make test-install  try the ways of installing that WAYS names (tools/test-install lists them)
#
# CMAKE_FLAGS goes to CMake, and ARGS to the demo, the benchmark or the comparison:
#   make bench ARGS=tensor/exp        make test-pytorch ARGS='--seed 2 --cases 500 conv'
# PYTORCH_PYTHON names a Python that has PyTorch; without it, those two install one. So does the
# comparison with Hugging Face without HUGGINGFACE_PYTHON.
#   make bench ARGS='--llama-bench PATH llama'

JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
SANITIZE := -g1 -fsanitize=address,undefined -fno-omit-frame-pointer
ON_NULL_DEVICE := LD_PRELOAD='build/test/cuda/libnull-device.so build/test/cuda/libdriver-stub.so'
OWN_PYTHON := .toolchain/pytorch/bin/python
PYTHON := $(or $(PYTORCH_PYTHON),$(OWN_PYTHON))
OWN_HUGGINGFACE := .toolchain/huggingface/bin/python
HUGGINGFACE := $(or $(HUGGINGFACE_PYTHON),$(OWN_HUGGINGFACE))
VIEWERS := .toolchain/viewers/bin/python

.PHONY: build demo test test-pytorch test-huggingface docs lint format bench clean
.PHONY: test-onnx test-tensorboard test-jupyter sanitized test-sanitize fuzz test-long
.PHONY: install rocks test-install test-threads gpu-check gpu-bundle test-cuda-host test-cuda-budgets

build:
	@tools/install-packages build
	@[ -f build/cmake_install.cmake ] && [ -z "$(CMAKE_FLAGS)" ] || \
	  cmake -B build -DCMAKE_TARGET_MESSAGES=OFF $(CMAKE_FLAGS)
	@MAKEFLAGS=--no-print-directory cmake --build build --parallel $(JOBS)

demo: build
	@tools/install-packages demo
	build/bin/th examples/fashion-mnist.lua $(ARGS)

# The first three runs are on th's LuaJIT, and the others on the system's. They are three because
# the specs that collect garbage are slow in the heap of them all.
OWN_BUSTED := busted --lua=build/luajit/src/luajit
ALL_SPECS = $(sort $(shell find test -name '*_spec.lua'))
OTHER_SPECS = $(filter-out test/torch/% test/nn/compiler/%,$(ALL_SPECS))
test: build
	@tools/install-packages test
	$(OWN_BUSTED) test/torch
	$(OWN_BUSTED) test/nn/compiler
	@echo '$(OWN_BUSTED) (the other specs)' && $(OWN_BUSTED) $(OTHER_SPECS)
	MOONFLOW_CUDA_ON_CPU=2 busted --run=cuda
	busted --run=lowered
	MOONFLOW_ISA=avx512 busted test/nn/quantized_spec.lua
	MOONFLOW_ISA=avx2 busted --tags=kernel
	MOONFLOW_ISA=baseline busted --tags=kernel

test-pytorch: build | $(filter $(OWN_PYTHON),$(PYTHON))
	build/bin/th --cuda-on-cpu test/pytorch/run.lua --python '$(PYTHON)' $(ARGS)
	$(if $(ARGS),,'$(PYTHON)' test/pytorch/files.py)

test-onnx: build | $(filter $(OWN_PYTHON),$(PYTHON))
	for part in operators exports models; do \
	  build/bin/th test/onnx/compare/$$part.lua --python '$(PYTHON)' || exit; done

test-tensorboard: build | $(VIEWERS)
	$(VIEWERS) -B test/tensorboard/check.py build/bin/th

test-jupyter: build | $(VIEWERS)
	@tools/install-packages test
	$(VIEWERS) -B test/th/jupyter/check.py $(ARGS)

test-huggingface: build | $(filter $(OWN_HUGGINGFACE),$(HUGGINGFACE))
	build/bin/th test/transformers/compare/tokenizers.lua --python '$(HUGGINGFACE)'
	build/bin/th test/transformers/compare/models.lua --python '$(HUGGINGFACE)' $(ARGS)

# OpenMP's runtime is not built for the sanitizer, which would take its barriers for races.
test-threads:
	@tools/install-packages build
	cmake -B build/tsan -DCMAKE_C_FLAGS='-g -fsanitize=thread' -DMOONFLOW_ISAS= -DMOONFLOW_LTO=OFF \
	  -DMOONFLOW_CUDA=OFF
	@MAKEFLAGS=--no-print-directory cmake --build build/tsan --parallel $(JOBS)
	OMP_NUM_THREADS=1 TSAN_OPTIONS=halt_on_error=1 build/tsan/bin/th test/threads/contention.lua

test-cuda-host: override CMAKE_FLAGS += -DMOONFLOW_CUDA_HOST=ON
test-cuda-host: build
	@tools/install-packages test
	@MAKEFLAGS=--no-print-directory cmake --build build --parallel $(JOBS) \
	  --target cuda-cases-emulated cuda-mutants
	tools/test-cuda-host
	@tools/install-packages test
	busted test/distributed --filter=NCCL

test-cuda-budgets: override CMAKE_FLAGS += -DMOONFLOW_CUDA=ON
test-cuda-budgets: build
	@MAKEFLAGS=--no-print-directory cmake --build build --parallel $(JOBS) \
	  --target null-device cuda-cases
	$(ON_NULL_DEVICE) build/bin/th test/cuda/null/budgets.lua
	$(ON_NULL_DEVICE) build/bin/th test/cuda/null/plans.lua
	$(ON_NULL_DEVICE) build/test/cuda/cuda-cases convolution: epilogue: resnet: TF32:

# The sanitizer can pass on an exception only if C++'s runtime is there from the start.
sanitized:
	@tools/install-packages build
	cmake -B build/sanitize -DMOONFLOW_ISAS= -DMOONFLOW_LTO=OFF \
	  -DCMAKE_C_FLAGS='$(SANITIZE)' -DCMAKE_CXX_FLAGS='$(SANITIZE)' \
	  -DCMAKE_EXE_LINKER_FLAGS='-Wl,--no-as-needed -lstdc++'
	@MAKEFLAGS=--no-print-directory cmake --build build/sanitize --parallel $(JOBS)

# That build caches no memory, and LuaJIT's heap is hidden from the search for leaks.
test-sanitize: build sanitized
	@tools/install-packages test
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:verify_asan_link_order=0 \
	  UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1 \
	  LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) libstdc++.so.6" \
	  busted --cpath='build/sanitize/lib/lua/5.1/?.so' --exclude-tags=cuda,unsanitized

fuzz: sanitized
	tools/fuzz $(ARGS)

test-long: build
	@tools/install-packages demo
	ulimit -v 4000000; build/bin/th test/long/misuse.lua 1000000 </dev/null >/dev/null
	$(CC) -D_GNU_SOURCE -shared -fPIC test/starve/allocations.c -o build/allocations.so
	LD_PRELOAD=build/allocations.so build/bin/th test/starve/run.lua build
	for check in large kill scaling train precision; do \
	  build/bin/th test/long/$$check.lua || exit; done

# The build fails on a broken link, and on a doc comment that does not show as it was written.
docs: build
	@tools/install-packages docs
	rm -rf build/manual
	build/bin/th tools/manual/generate.lua build/manual
	mkdocs build

# clang-tidy reads the build's compile commands and generated headers.
lint: build
	@tools/install-packages lint
	JOBS=$(JOBS) tools/lint

format:
	@tools/install-packages format
	tools/lint --format

bench: build | $(filter $(OWN_PYTHON),$(PYTHON))
	@tools/install-packages bench
	build/bin/th bench/run.lua --python '$(PYTHON)' $(ARGS)

$(OWN_PYTHON):
	tools/install-conda pytorch pytorch-cpu "torchvision=*=cpu*" onnx onnxruntime timm

$(OWN_HUGGINGFACE): | $(filter $(OWN_PYTHON),$(PYTHON))
	'$(PYTHON)' -m venv --system-site-packages .toolchain/huggingface
	$@ -m pip install --quiet transformers peft sentence-transformers sentencepiece || \
	  { rm -rf .toolchain/huggingface; false; }

$(VIEWERS): | $(filter $(OWN_PYTHON),$(PYTHON))
	'$(PYTHON)' -m venv --system-site-packages .toolchain/viewers
	$@ -m pip install --quiet tensorboard jupyter_client nbclient jupyter_kernel_test || \
	  { rm -rf .toolchain/viewers; false; }

gpu-check:
	JOBS=$(JOBS) tools/gpu-check $(ARGS)

gpu-bundle:
	@for task in build test; do tools/install-packages $$task || exit; done
	tools/gpu-bundle

install: build
	cmake --install build $(if $(PREFIX),--prefix '$(PREFIX)')

rocks:
	@tools/install-packages rocks
	tools/pack-rocks

test-install:
	@for task in build rocks test-install; do tools/install-packages $$task || exit; done
	tools/test-install $(WAYS)

clean:
	rm -rf build
