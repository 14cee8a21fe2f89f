"""A shop's nightly job: load the day's orders, price them, store them, and write an archive.

It needs only the standard library, and its time goes to every layer: Python, C extensions,
libraries that call back into Python (SQLite), threads without the GIL (zlib), and the kernel.
"""
import gzip
import hashlib
import json
import random
import re
import sqlite3
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from decimal import Decimal
from pathlib import Path
from typing import Iterator, List

ORDERS = 40_000
PRODUCTS = [f"{colour} {thing}" for colour in ("red", "green", "blue", "black", "white")
            for thing in ("kettle", "lamp", "chair", "rug", "clock", "vase", "shelf")]
COUPON = re.compile(r"(?P<campaign>[A-Z]+)-(?P<percent>\d{1,2})$")


@dataclass
class Item:
    product: str
    quantity: int
    price: str


@dataclass
class Cart:
    number: int
    customer: str
    coupon: str
    items: List[Item]

    def discount(self) -> Decimal:
        match = COUPON.match(self.coupon)
        return Decimal(match["percent"]) / 100 if match else Decimal(0)

    def total(self) -> Decimal:
        full = sum((Decimal(item.price) * item.quantity for item in self.items), Decimal(0))
        return (full * (1 - self.discount())).quantize(Decimal("0.01"))


def receive_orders(inbox: Path) -> None:
    """Appends each order as it comes, opening the file every time, as careless code does."""
    dice = random.Random(7)
    for number in range(ORDERS):
        items = [Item(dice.choice(PRODUCTS), dice.randint(1, 4), f"{dice.uniform(2, 90):.2f}")
                 for _ in range(dice.randint(1, 5))]
        coupon = dice.choice(["", "SPRING-10", "WELCOME-25", "expired"])
        cart = Cart(number, f"Customer {dice.randrange(5000)}", coupon, items)
        with inbox.open("a") as file:
            print(json.dumps(asdict(cart)), file=file)


def load_carts(inbox: Path) -> Iterator[Cart]:
    with inbox.open() as file:
        for line in file:
            fields = json.loads(line)
            fields["items"] = [Item(**item) for item in fields["items"]]
            yield Cart(**fields)


def pseudonym(customer: str) -> str:
    return hashlib.pbkdf2_hmac("sha256", customer.lower().encode(), b"shop", 20).hex()[:12]


def best_customers(carts: Iterator[Cart], path: Path) -> List[str]:
    with sqlite3.connect(path) as database:
        database.create_function("pseudonym", 1, pseudonym)
        database.execute("CREATE TABLE orders (number PRIMARY KEY, customer, total)")
        database.executemany("INSERT INTO orders VALUES (?, ?, ?)",
                             ((cart.number, cart.customer, float(cart.total())) for cart in carts))
        rows = database.execute("SELECT pseudonym(customer) AS who FROM orders "
                                "GROUP BY who ORDER BY sum(total) DESC LIMIT 3")
        return [who for who, in rows]


def archive(inbox: Path) -> int:
    return inbox.with_suffix(".gz").write_bytes(gzip.compress(inbox.read_bytes()))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
        inbox = Path(folder, "orders.jsonl")
        receive_orders(inbox)
        archived = pool.submit(archive, inbox)
        best = best_customers(load_carts(inbox), Path(folder, "shop.db"))
        print(f"{ORDERS} orders, archived in {archived.result()} bytes; best: {', '.join(best)}")


if __name__ == "__main__":
    main()
