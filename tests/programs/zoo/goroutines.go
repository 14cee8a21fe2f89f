// Goroutines on small stacks that check their own data, in a program that is linked with the C
// library, as any is that imports os/user or net, and calls it now and then.
// See zoo.h for what it says.
package main

// #include <stdlib.h>
import "C"

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
	"syscall"
	"time"
	"unsafe"
)

const threadCPUClock = 3

//go:noinline
func check(seed uint64, turns int) {
	var numbers [64]uint64
	for index := range numbers {
		numbers[index] = seed + uint64(index)
	}
	for turn := 0; turn < turns; turn++ {
		for index := range numbers {
			if numbers[index] != seed+uint64(index) {
				panic("a goroutine's data has changed")
			}
		}
	}
}

func cpuNanoseconds() int64 {
	var now syscall.Timespec
	syscall.Syscall(syscall.SYS_CLOCK_GETTIME, threadCPUClock, uintptr(unsafe.Pointer(&now)), 0)
	return now.Nano()
}

func measure() int64 {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	least := int64(time.Second)
	for attempt := 0; attempt < 20; attempt++ {
		start := cpuNanoseconds()
		check(1, 5000)
		if spent := cpuNanoseconds() - start; spent < least {
			least = spent
		}
	}
	return least
}

var garbage []byte

func main() {
	runtime.GOMAXPROCS(1)
	for index := uint64(0); index < 100; index++ {
		go func(seed uint64) {
			for {
				check(seed, 2000)
				garbage = make([]byte, 10000)
				C.free(C.malloc(10000))
				time.Sleep(time.Millisecond)
			}
		}(index << 32)
	}
	fmt.Println("ready")
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		fmt.Println(measure())
	}
}
