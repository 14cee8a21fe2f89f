# cython: language_level=3
"""Functions of each kind that Cython compiles, which spin for a while."""
cdef extern from *:
    """
    static void spin(long rounds) { for (volatile long left = rounds; left;) left--; }
    """
    void spin(long rounds)


def crunch(rounds):
    spin(rounds)


cdef class Cart:
    def total(self, rounds):
        spin(rounds + 1)


class Plain:
    def crunch(self, rounds):
        spin(rounds + 2)
