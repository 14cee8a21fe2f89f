"""Very short calls of every kind. `# calls NAME` marks the only line that may call NAME."""
import time


def leaf_a(x):
    return x + 1


def middle_a(x):
    return leaf_a(x)  # calls leaf_a


def leaf_b(x, *rest, **named):
    return x - 1


def middle_b(x):
    return leaf_b(x, 1, key=2)  # calls leaf_b


def key_c(x):
    return x


def through_c(x):
    return min(x, x, key=key_c)  # calls key_c


def numbers():
    yield 1
    yield 2


def relay():
    yield from numbers()  # calls numbers


def iterate():
    for _ in relay():  # calls relay
        pass


def fail():
    raise KeyError


def catch():
    try:
        fail()  # calls fail
    except KeyError:
        pass


class Point:
    def __init__(self):
        self.x = 1


def build():
    return Point()  # calls __init__


def main():
    end = time.process_time() + 2
    while time.process_time() < end:
        for x in range(1000):
            middle_a(x)  # calls middle_a
            middle_b(x)  # calls middle_b
            through_c(x)  # calls through_c
            iterate()  # calls iterate
            catch()  # calls catch
            build()  # calls build


main()  # calls main
