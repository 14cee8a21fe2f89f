# Calls common C methods, each on a line of its own, for a share of ARGV[0] CPU seconds each.
# A line's comment has the name that its samples should bear.
require "digest"
require "zlib"

NUMBERS = Array.new(20000) { rand }
INTEGERS = (0...20000).to_a
WORDS = INTEGERS.map(&:to_s)
TEXT = WORDS.join(" ")
OTHER = TEXT.dup << "x"
TABLE = WORDS.zip(INTEGERS).to_h
COPY = WORDS.map(&:dup)
PACKED = Zlib::Deflate.deflate(TEXT)
DUMPED = Marshal.dump(WORDS)
LARGE = 7**20000
ZERO = File.open("/dev/zero")
FOLDER = __dir__
ABSENT = /\d+x/
NOW = Time.now
DATES = "%Y-%m-%d " * 100
DIGEST = Digest::SHA256.new
CALLS = [
  -> { NUMBERS.sort }, # Array#sort
  -> { NUMBERS.sum }, # Array#sum
  -> { NUMBERS.min }, # Array#min
  -> { WORDS.uniq }, # Array#uniq
  -> { WORDS.join(",") }, # Array#join
  -> { WORDS.include?("absent") }, # Array#include?
  -> { WORDS.index("19999") }, # Array#index
  -> { WORDS.inspect }, # Array#inspect
  -> { WORDS.hash }, # Array#hash
  -> { WORDS - COPY }, # Array#-
  -> { WORDS & COPY }, # Array#&
  -> { WORDS == COPY }, # Array#==
  -> { WORDS.tally }, # Enumerable#tally
  -> { INTEGERS.map(&:to_s) }, # Array#map
  -> { INTEGERS.pack("q*") }, # Array#pack
  -> { TABLE.merge(TABLE) }, # Hash#merge
  -> { TABLE.invert }, # Hash#invert
  -> { TABLE.to_a }, # Hash#to_a
  -> { TEXT.split }, # String#split
  -> { TEXT.gsub("1", "one") }, # String#gsub
  -> { TEXT.scan(/\d+7 /) }, # String#scan
  -> { TEXT.upcase }, # String#upcase
  -> { TEXT.tr("1", "2") }, # String#tr
  -> { TEXT.index("1 1 1") }, # String#index
  -> { TEXT.encode("UTF-16LE") }, # String#encode
  -> { TEXT * 20 }, # String#*
  -> { ABSENT.match?(TEXT) }, # Regexp#match?
  -> { TEXT =~ ABSENT }, # Regexp#=~ String#=~
  -> { ABSENT =~ TEXT }, # Regexp#=~
  -> { TEXT + OTHER }, # String#+
  -> { WORDS + COPY }, # Array#+
  -> { TABLE[TEXT] }, # Hash#[]
  -> { LARGE * LARGE }, # Integer#*
  -> { LARGE.to_s }, # Integer#to_s
  -> { Zlib::Deflate.deflate(TEXT) }, # Zlib::Deflate.deflate
  -> { Zlib.crc32(TEXT) }, # Zlib.crc32
  -> { Marshal.dump(TABLE) }, # Marshal.dump
  -> { Marshal.load(DUMPED) }, # Marshal.load
  -> { DIGEST.update(TEXT) }, # Digest::Base#update
  -> { NOW.strftime(DATES) }, # Time#strftime
  -> { Random.bytes(100_000) }, # Random.bytes
  -> { Dir.children(FOLDER) }, # Dir.children
  -> { ZERO.sysread(1_000_000) }, # IO#sysread
  -> { format("%.9000f", 1e300) }, # Kernel#format
].freeze

def cpu_time = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)

CALLS.each do |call|
  finish = cpu_time + Float(ARGV[0]) / CALLS.size
  5.times { call.call } while cpu_time < finish
end
