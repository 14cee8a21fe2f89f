# A thread for each kind of wait. A method is named for its state, after "idle_" if it is idle.
require 'monitor'
require 'pty'
require 'socket'
require 'tempfile'
require 'timeout'

LONG = 3600
HELD = Mutex.new.lock
MONITOR = Monitor.new.tap(&:enter)
KEPT = []
ENV.delete('LD_PRELOAD') # a stripped libruby is not for the children

def keep(object)
  KEPT << object
  object
end

def connection
  TCPSocket.new('127.0.0.1', keep(TCPServer.new('127.0.0.1', 0)).addr[1])
end

def lock_mutex = HELD.synchronize {}
def lock_monitor = MONITOR.synchronize {}

def lock_file
  file = keep(Tempfile.new)
  file.flock(File::LOCK_EX)
  File.open(file.path).flock(File::LOCK_EX)
end

def socket_recv = connection.recv(1)
def socket_gets = connection.gets
def socket_wait_readable = connection.wait_readable(LONG)
def sleep_timed = sleep(LONG)
def child_wait = Process.wait(spawn('cat', in: keep(IO.pipe)[0]))
def child_system = system('cat', in: keep(IO.pipe)[0])
def pipe_read = keep(IO.pipe)[0].read(1)
def queue_full = SizedQueue.new(1).push(1).push(2)

def condition_plain
  mutex = Mutex.new
  mutex.synchronize { ConditionVariable.new.wait(mutex) }
end

def poll_select = IO.select([keep(IO.pipe)[0]])
def idle_queue = Queue.new.pop
def idle_socket_accept = TCPServer.new('127.0.0.1', 0).accept
def thread_join = Thread.new { idle_queue }.join

states = /^(lock|socket|sleep|child|pipe|queue|condition|thread|poll|idle)_/
private_methods.grep(states).each { |name| Thread.new { send(name) }.name = name.to_s }
Timeout.timeout(LONG) { sleep 0.1 }
puts 'ready'
$stdout.flush
$stdin.read
exit!(0)
