// In-memory fixes for two bugs that stop Debian's build of ART 14 from starting. Neither is in the verifier or in
// the interpreter.
//
// 1. ClassLinker::AssignVTableIndexes constructs a BitVector over alloca() memory, and assumes that it is zeroed.
//    In Debian's build it is not, so vtables get a random length. The constructor's symbol is protected and cannot
//    be interposed, so its code is overwritten with a jump to ConstructBitVector.
// 2. ArtMethod::InvokeStatic without arguments passes a null pointer and sizeof(std::array<uint32_t, 0>), which is
//    1 in libstdc++, and the invoke stub copies that byte. The stub is patched to round the size down to 4.

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>

#include "base/allocator.h"
#include "base/bit_vector.h"

namespace {

void ConstructBitVector(art::BitVector* self, bool expandable, art::Allocator* allocator, uint32_t word_count,
                        uint32_t* storage) {
  // An object points past the vtable's offset-to-top and type information entries.
  static void** vtable = static_cast<void**>(dlsym(RTLD_DEFAULT, "_ZTVN3art9BitVectorE")) + 2;
  *reinterpret_cast<void***>(self) = vtable;
  self->storage_ = storage;
  self->storage_size_ = word_count;
  const_cast<art::Allocator*&>(self->allocator_) = allocator;
  const_cast<bool&>(self->expandable_) = expandable;
  if (allocator == art::Allocator::GetNoopAllocator()) memset(storage, 0, word_count * sizeof *storage);
}

void OverwriteCode(void* code, const void* bytes, size_t size) {
  size_t page_offset = reinterpret_cast<uintptr_t>(code) % getpagesize();
  char* page = static_cast<char*>(code) - page_offset;
  if (mprotect(page, page_offset + size, PROT_READ | PROT_WRITE | PROT_EXEC) != 0) abort();
  memcpy(code, bytes, size);
  if (mprotect(page, page_offset + size, PROT_READ | PROT_EXEC) != 0) abort();
}

// A callback of dl_iterate_phdr. Returns 1, which ends the iteration, once `library` is libart.
int PatchInvokeStubs(dl_phdr_info* library, size_t, void*) {
  // movq $0,(%rsp); mov %r10d,%ecx
  static constexpr char kOriginal[] = "\x48\xc7\x04\x24\0\0\0\0\x44\x89\xd1";
  // andq $0,(%rsp); mov %r10d,%ecx; and $-4,%ecx
  static constexpr char kPatched[] = "\x48\x83\x24\x24\0\x44\x89\xd1\x83\xe1\xfc";
  static_assert(sizeof kOriginal == sizeof kPatched);
  constexpr size_t kSize = sizeof kOriginal - 1;

  if (strstr(library->dlpi_name, "/libart.so") == nullptr) return 0;
  for (size_t index = 0; index < library->dlpi_phnum; index++) {
    const auto& segment = library->dlpi_phdr[index];
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
    auto* start = reinterpret_cast<char*>(library->dlpi_addr + segment.p_vaddr);
    while (void* stub = memmem(start, segment.p_memsz, kOriginal, kSize)) OverwriteCode(stub, kPatched, kSize);
  }
  return 1;
}

__attribute__((constructor)) void PatchLibart() {
  char jump[] = "\x48\xb8........\xff\xe0";  // movabs $ConstructBitVector,%rax; jmp *%rax
  auto* target = &ConstructBitVector;
  memcpy(jump + 2, &target, sizeof target);
  OverwriteCode(dlsym(RTLD_DEFAULT, "_ZN3art9BitVectorC1EbPNS_9AllocatorEjPj"), jump, sizeof jump - 1);
  dl_iterate_phdr(PatchInvokeStubs, nullptr);
}

}  // namespace
