"""A nightly report on orders, in pandas. The argument is the number of orders."""
import io
import sys

import numpy as np
import pandas as pd


def make_orders(count):
    random = np.random.default_rng(1)
    return pd.DataFrame({
        "customer": random.integers(0, count // 20, count),
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 365, count), "D"),
        "product": random.choice([f"item-{number}" for number in range(500)], count),
        "price": random.uniform(1, 200, count).round(2),
        "quantity": random.integers(1, 10, count),
    })


def round_trip(orders):
    text = orders.to_csv(index=False)
    return pd.read_csv(io.StringIO(text), parse_dates=["day"])


def add_columns(orders):
    orders["total"] = orders.apply(lambda row: row.price * row.quantity, axis=1)  # planted
    orders["number"] = orders["product"].str.extract(r"(\d+)").astype(int)
    orders["month"] = orders["day"].dt.strftime("%Y-%m")
    return orders


def summarise(orders):
    monthly = orders.pivot_table(index="product", columns="month", values="total", aggfunc="sum")
    customers = orders.groupby("customer")["total"].agg(["sum", "mean", "count"])
    ranked = orders.merge(customers, on="customer").sort_values(["sum", "day"])
    return monthly.to_json(), ranked.to_json(orient="records")


def main():
    orders = add_columns(round_trip(make_orders(int(sys.argv[1]))))
    print(sum(map(len, summarise(orders))), "bytes of report")


if __name__ == "__main__":
    main()
