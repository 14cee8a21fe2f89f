# For each line of input, works, and says what a tracer has done to its code and to its own hooks.
# bystanders.rb LIBRARY [hooks]: with "hooks" it has a TracePoint, Coverage and allocation tracing.
require "coverage"
require "json"
require "objspace"

LIBRARY = ARGV.first
HAS_HOOKS = ARGV.include?("hooks")
ROUNDS = 200

Coverage.start if HAS_HOOKS
require LIBRARY

def word(address) = File.binread("/proc/self/mem", 8, address).unpack1("Q")

def body_of(name)
  wrapper = RubyVM::InstructionSequence.of(method(name))
  word(JSON.parse(ObjectSpace.dump(wrapper))["references"].last.hex + 16)
end

# A disassembly hides trace instructions, so this reads the bytecode that is run.
def bytecode(name)
  body = body_of(name)
  File.binread("/proc/self/mem", 8 * (word(body) >> 32), word(body + 8))
end

# Its entry point into YJIT's code is the only word of the body that points at anonymous code.
def runs_compiled?(name)
  code = File.read("/proc/self/maps").scan(/^(\h+)-(\h+) ..xp \h+ 00:00 0 *$/)
  body = body_of(name)
  # glibc has a block's size just before it.
  File.binread("/proc/self/mem", (word(body - 8) & ~15) - 8, body).unpack("Q*").any? do |address|
    code.any? { |low, high| address.between?(low.hex, high.hex) }
  end
end

# Called from C, each needs an entry point of its own.
def work = ROUNDS.times { [method(:chosen).call(1), method(:other).call(1), chosen_block] }

def report_on_code
  # The thread's start is an event, at which a tracer that has left takes its hooks off.
  Thread.new {}.join
  work
  { changed: ORIGINALS.reject { |name, code| bytecode(name) == code }.keys,
    compiled: ORIGINALS.keys.select { runs_compiled?(_1) } }
end

def report_on_hooks
  Thread.new {}.join
  Coverage.result(stop: false, clear: true)
  work
  { calls: CALLS.dup, lines: Coverage.peek_result[LIBRARY],
    allocated_at: ObjectSpace.allocation_sourceline(Object.new) == __LINE__ }
ensure
  CALLS.clear
end

if HAS_HOOKS
  CALLS = Hash.new(0)
  ObjectSpace.trace_object_allocations_start
  TracePoint.trace(:call) { |event| CALLS[event.method_id] += 1 if event.path == LIBRARY }
else
  work
  ORIGINALS = %i[chosen other].to_h { [_1, bytecode(_1)] }
end
$stdout.sync = true
puts "ready"
puts JSON.generate(HAS_HOOKS ? report_on_hooks : report_on_code) while $stdin.gets
