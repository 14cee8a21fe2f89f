// Throws through frames that own memory, on two threads, and runs out of it on purpose.
#include <map>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "zoo.h"

static long descend(int depth)
{
	auto numbers = std::make_unique<std::vector<long>>(1000, depth);

	if (!depth)
		throw std::runtime_error(std::string(100, 'x'));
	return descend(depth - 1) + std::accumulate(numbers->begin(), numbers->end(), 0L);
}

static void work()
{
	std::map<std::string, int> lengths;

	for (int count = 0; count < 20; count++) {
		try {
			descend(count);
		} catch (const std::runtime_error &error) {
			lengths[std::to_string(count) + error.what()] = count;
		}
	}
	try {
		std::vector<char> huge(1UL << 60);
	} catch (const std::bad_alloc &) {
		lengths["huge"] = 0;
	}
	ZOO_CHECK(lengths.size() == 21);
	for (volatile int step = 0; step < 100000; step = step + 1)
		;
}

int main()
{
	return zoo_run([] {
		std::thread other(work);

		work();
		other.join();
	});
}
