// Burns half a second in a function too small to have a frame pointer.
package main

import "time"

type Cart struct{ total int }

//go:noinline
func add(total, amount int) int { return total*31 + amount }

//go:noinline
func (cart *Cart) checkout() {
	for start := time.Now(); time.Since(start) < time.Second/2; {
		for amount := 0; amount < 100000; amount++ {
			cart.total = add(cart.total, amount)
		}
	}
}

func main() { new(Cart).checkout() }
