# The same as waits.py, in Ruby.
def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)
def used = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)

def timed
  start = now
  yield
  now - start
end

def holder(lock, taken)
  lock.lock
  taken << true
  sleep 0.3
  lock.unlock # releases
  # From 3.3 the waiter is woken only when this thread lets go of the GVL too.
  sleep 0.01 # releases
end

def crunch(times)
  start, first = now, used
  count = 0
  count += 1 while count % 10000 > 0 || used < first + 0.35 # contends
  times << [now - start - (used - first), used]
end

def known
  times, lock, taken = [], Mutex.new, Queue.new
  sleeps = timed { sleep 0.3 } # sleeps
  # All at once, since Ruby gives a new thread the kernel's thread of one that has ended.
  start = Queue.new
  crunchers = Array.new(2) { Thread.new { start.pop; crunch(times) } }
  Thread.new { holder(lock, taken) }
  taken.pop
  locks = timed { lock.lock } # locks
  start.close
  crunchers.each(&:join)
  io = File.open("/proc/self/io").sysread(512)
  puts %({"sleeps": #{sleeps}, "locks": #{locks}, "contends": #{times.sum(&:first)},
          "used": #{times.sum(&:last)}, "rchar": #{io.split[1].to_i + io.size}, "wchar": #{io.split[3]}})
  $stdout.flush
  exit!(0) # Shutting down can read and write more.
end

def take_both(first, second)
  first.lock
  sleep 0.1
  second.lock # deadlocks
end

def deadlock
  $stdout.sync = true
  locks = [Mutex.new, Mutex.new]
  [locks, locks.reverse].each { |pair| Thread.new { take_both(*pair) } }
  sleep 0.3
  puts "ready"
  $stdin.gets # reads
  Thread.new { loop { 1 } } # hogs
  puts "ready"
  loop { 1 } # hogs
end

send(ARGV[0])
