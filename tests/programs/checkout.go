// Burns a second of CPU time, part of it in a function too small to have a frame pointer.
package main

import (
	"syscall"
	"time"
)

type Cart struct{ total int }

// The division is there because some processors take no interrupt in a function of a few cycles.
//
//go:noinline
func add(total, amount int) int { return (total*31 + amount) % 1000003 / (amount&7 + 1) }

//go:noinline
func (cart *Cart) checkout() {
	var usage syscall.Rusage
	for ; usage.Utime.Nano() < int64(time.Second); syscall.Getrusage(syscall.RUSAGE_SELF, &usage) {
		for amount := 0; amount < 1000000; amount++ {
			cart.total = add(cart.total, amount)
		}
	}
}

func main() { new(Cart).checkout() }
