package admission

import (
	"runtime/debug"
	"sync"
)

// heapLimit guards the process's memory limit, which all its gates share.
var heapLimit sync.Mutex

// shrinkHeap makes the Go runtime leave memory to a child process. Otherwise it keeps garbage up to its own limit.
func shrinkHeap(bytes int64) (restore func()) {
	heapLimit.Lock()
	defer heapLimit.Unlock()
	limit := debug.SetMemoryLimit(-1)
	bytes = min(bytes, limit/2)
	debug.SetMemoryLimit(limit - bytes)
	debug.FreeOSMemory()
	return func() {
		heapLimit.Lock()
		defer heapLimit.Unlock()
		debug.SetMemoryLimit(debug.SetMemoryLimit(-1) + bytes)
	}
}
