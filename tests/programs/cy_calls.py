"""Calls compiled Cython. A line's comment has the name that its samples should bear."""
import time

import cy

CART, PLAIN = cy.Cart(), cy.Plain()

CALLS = [
    lambda: cy.crunch(1000000),  # cy.crunch
    lambda: CART.total(1000000),  # cy.Cart.total
    lambda: PLAIN.crunch(1000000),  # cy.Plain.crunch
]

for call in CALLS:
    end = time.thread_time() + 0.05
    while time.thread_time() < end:
        call()
