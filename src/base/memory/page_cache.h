/*
 * Reads another process's memory a page at a time, since a page costs about as much as a word. The
 * process runs on, so two pages can be from different moments, and each stays as it was read until
 * the cache is cleared. To check a result, clear the cache and read it again.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Reads all `size` bytes, or returns false. For a live process, this is memory_read(). */
typedef bool page_reader(pid_t tid, void *to, size_t size, uint64_t address);

typedef struct page_cache PageCache;

/*
 * Between two clearings it reads at most `reads_max` pages, and answers 64 times as many calls, of
 * which a long read counts as several. That bounds its memory, and its caller's time.
 */
struct page_cache *page_cache_new(page_reader *reader, unsigned int reads_max);
void page_cache_free(struct page_cache *cache); /* accepts NULL */

G_DEFINE_AUTOPTR_CLEANUP_FUNC(PageCache, page_cache_free)

void page_cache_clear(struct page_cache *cache);

/* Chooses the thread through which pages are read. If its process is another, clear the cache. */
void page_cache_set_thread(struct page_cache *cache, pid_t tid);

/* Reads all `size` bytes, or returns false and leaves zeros. */
bool page_cache_read(struct page_cache *cache, void *to, size_t size, uint64_t address);

/* Whether a limit has refused a read since the last clearing. A long loop should then end. */
bool page_cache_is_spent(const struct page_cache *cache);

/* How many reads have failed so far, other than those through a NULL pointer. */
unsigned int page_cache_failures(const struct page_cache *cache);

/* 0 if it cannot be read. The first page never can, so a chain of pointers needs one check. */
uint64_t page_cache_word(struct page_cache *cache, uint64_t address);
