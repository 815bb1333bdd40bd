package host

import (
	"strings"
	"unsafe"
)

// The component model passes a string or a list as a 32-bit address and a length. Go's own pointers have 64 bits
// even in WebAssembly, so these types spell that layout out.

// span is a string or a list in the module's memory.
type span struct{ address, length uint32 }

func spanOf(text string) span {
	return span{uint32(uintptr(unsafe.Pointer(unsafe.StringData(text)))), uint32(len(text))}
}

// itemsOf views a list that the host wrote. It needs no copy, because that memory is never reused.
func itemsOf[T any](list span) []T {
	if list.length == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Add(nil, uintptr(list.address))), list.length)
}

// valid replaces the bytes that are not UTF-8, since the host would trap on them.
func valid(text string) string {
	return strings.ToValidUTF8(text, "\uFFFD")
}

//go:linkname sbrk runtime.sbrk
func sbrk(size uintptr) unsafe.Pointer

const pageSize = 64 << 10

// The unused part of the latest pages that allocate took.
var freeStart, freeEnd uintptr

// allocate gives the host memory for its answers. The host calls it in the middle of an import, when the module may
// call no other. Go's own allocator could start the garbage collector, which reads the clock and so would trap. These
// pages are therefore outside Go's heap. They are never freed, since an instance lasts for only one call.
//
//go:wasmexport cabi_realloc
//go:nosplit
func allocate(old, oldSize, alignment, size uint32) uint32 {
	start := (freeStart + uintptr(alignment) - 1) &^ (uintptr(alignment) - 1)
	if start == 0 || start+uintptr(size) > freeEnd {
		whole := (uintptr(size)/pageSize + 1) * pageSize
		pages := uintptr(sbrk(whole))
		if pages != freeEnd {
			start = pages
		}
		freeEnd = pages + whole
	}
	freeStart = start + uintptr(size)
	for offset := range uintptr(min(oldSize, size)) {
		*(*byte)(unsafe.Add(nil, start+offset)) = *(*byte)(unsafe.Add(nil, uintptr(old)+offset))
	}
	return uint32(start)
}
