/* Burns 300 ms under two levels of inlining. It is also compiled as C++, in a namespace. */
#include <time.h>

#ifdef __cplusplus
namespace shop
{
#endif

static volatile unsigned long total;

static inline __attribute__((always_inline)) void add(unsigned long amount)
{
	total += amount * amount;
	total ^= amount;
}

static inline __attribute__((always_inline)) void add_many(void)
{
	for (unsigned long amount = 0; amount < 100000; amount++)
		add(amount);
}

static __attribute__((noinline)) void checkout(void)
{
	while (clock() < CLOCKS_PER_SEC * 3 / 10)
		add_many();
}

#ifdef __cplusplus
}
using shop::checkout;
#endif

int main(void)
{
	checkout();
	return 0;
}
