// Two threads take turns to sleep under a lock. The main thread and a pool are idle meanwhile.
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

int main()
{
	std::mutex turn, guard;
	std::condition_variable has_work;
	std::vector<std::thread> pool, sleepers;
	bool is_done = false;

	for (int count = 0; count < 3; count++)
		pool.emplace_back([&] {
			std::unique_lock<std::mutex> lock(guard);
			has_work.wait(lock, [&] { return is_done; });
		});
	for (int count = 0; count < 2; count++)
		sleepers.emplace_back([&] {
			std::lock_guard<std::mutex> lock(turn);
			std::this_thread::sleep_for(std::chrono::milliseconds(300));
		});
	for (auto &thread : sleepers)
		thread.join();
	guard.lock();
	is_done = true;
	guard.unlock();
	has_work.notify_all();
	for (auto &thread : pool)
		thread.join();
}
