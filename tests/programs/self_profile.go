// Writes a CPU and a heap profile of itself, with Go's own profiler, to the two files named.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
	"time"
)

var kept [][]byte

func spin() (total int) {
	for end := time.Now().Add(300 * time.Millisecond); time.Now().Before(end); {
		for index := 0; index < 100000; index++ {
			total += index * total
		}
	}
	return total
}

func hoard() {
	for index := 0; index < 20; index++ {
		kept = append(kept, make([]byte, 1<<20))
	}
}

func main() {
	cpu, _ := os.Create(os.Args[1])
	heap, _ := os.Create(os.Args[2])
	pprof.StartCPUProfile(cpu)
	spin()
	pprof.StopCPUProfile()
	hoard()
	runtime.GC()
	pprof.WriteHeapProfile(heap)
}
