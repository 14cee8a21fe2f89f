# Threads that never allocate, beside one that collects; and threads that pass the GVL around.
$stdout.sync = true

def collector
  kept = Array.new(300_000) { Object.new }
  puts "ready"
  GC.start while kept
end

def naps = (sleep 0.002 while true)
def sleeps = sleep
def yields = (Thread.pass while true)
def spins = (nil while true)
def pops(queue) = queue.pop

def bystanders
  queue = Queue.new
  [Thread.new { naps }, Thread.new { sleeps }, Thread.new { yields }, Thread.new { pops(queue) }]
  sleep 0.05
  collector
end

# The other Ractor holds a GVL of its own throughout.
def ractors
  Ractor.new { spins }
  sleep 0.05
  collector
end

def contention
  6.times { Thread.new { yields } }
  6.times { Thread.new { naps } }
  sleep 0.05
  puts "ready"
  sleep
end

def two_locks
  Ractor.new { spins }
  sleep 0.05
  puts "ready"
  spins
end

send(ARGV[0])
