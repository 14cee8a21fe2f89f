# Rounds that must all agree, in the way that the argument names. See zoo.h for what it says.
Node = Struct.new(:value, :rest)

def tax(number) = number % 7
def price(number) = (number * 31 % 97) + tax(number)

def work
  node = nil
  300.times { |number| node = Node.new("#{Math.sqrt(number)} #{price(number)}", node) }
  total = index = 0
  total += price(index += 1) while index < 5000
  Integer("x") rescue Marshal.load(Marshal.dump(node)).value + total.to_s
end

def check = work == EXPECTED || abort("a result has changed")
def threads = Array.new(2) { Thread.new { check } }.each { check }.each(&:join)
def fibers = Enumerator.new { |out| loop { out << check } }.then { |all| 3.times { all.next } }

def forks
  child = fork { exit!(check && 7) }
  check
  Process.wait2(child).last.exitstatus == 7 || abort("a child has failed")
end

def cpu_ns = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID, :nanosecond)
def measure = Array.new(20) { -cpu_ns + (work && cpu_ns) }.min

EXPECTED = work
$stdout.sync = true
30.times { check }
puts "ready"
loop do
  send(ARGV[0])
  next unless IO.select([$stdin], nil, nil, 0)
  break unless $stdin.getc
  puts measure
end
