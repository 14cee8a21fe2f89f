# For each line of input, does a fixed amount of work and prints the CPU time that it took.

def tax(number) = number % 7
def price(number) = (number * 31 % 97) + tax(number)
def label(number) = number.abs.succ.to_s

NUMBERS = Array.new(100) { _1 }

def order
  total = 0
  NUMBERS.each { |number| total += price(number) + price(number.abs) }
  total + label(total).size
end

def cpu_time = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)

$stdout.sync = true
while $stdin.gets
  start = cpu_time
  500.times { order }
  puts cpu_time - start
end
