#include "base/memory/page_cache.h"

#include <string.h>

/* No system has smaller pages, so a read of this size is all there or all missing. */
#define READ_BYTES 4096UL
/* Linux maps nothing below this by default, so it covers any field of a NULL pointer. */
#define ADDRESS_MIN 65536
/* So many calls for cached pages take about as long as reading a page. */
#define CALLS_PER_READ 64
/* The caller's work on so many bytes takes about as long as a call. */
#define BYTES_PER_CALL 32

struct page_cache {
	page_reader *reader;
	pid_t tid;
	unsigned int reads, reads_max, failures;
	size_t calls;
	bool is_spent;
	GHashTable *pages; /* by address */
};

struct page_cache *page_cache_new(page_reader *reader, unsigned int reads_max)
{
	struct page_cache cache = { .reader = reader,
				    .reads_max = reads_max,
				    .pages = g_hash_table_new_full(NULL, NULL, NULL, g_free) };

	return g_memdup2(&cache, sizeof(cache));
}

void page_cache_free(struct page_cache *cache)
{
	if (!cache)
		return;
	g_hash_table_unref(cache->pages);
	g_free(cache);
}

void page_cache_clear(struct page_cache *cache)
{
	g_hash_table_remove_all(cache->pages);
	cache->reads = 0;
	cache->calls = 0;
	cache->is_spent = false;
}

void page_cache_set_thread(struct page_cache *cache, pid_t tid)
{
	cache->tid = tid;
}

/* A failure is not remembered: it may mean only that this thread has exited. */
static const char *find_page(struct page_cache *cache, uint64_t start)
{
	void *key = GSIZE_TO_POINTER(start / READ_BYTES);
	char *page = g_hash_table_lookup(cache->pages, key);

	if (page || start < ADDRESS_MIN)
		return page;
	if (cache->reads == cache->reads_max) {
		cache->is_spent = true;
		return NULL;
	}
	cache->reads++;
	page = g_malloc(READ_BYTES);
	if (cache->reader(cache->tid, page, READ_BYTES, start))
		g_hash_table_insert(cache->pages, key, page);
	else
		g_clear_pointer(&page, g_free);
	return page;
}

bool page_cache_read(struct page_cache *cache, void *to, size_t size, uint64_t address)
{
	cache->calls += 1 + size / BYTES_PER_CALL;

	bool is_allowed = cache->calls <= (size_t)cache->reads_max * CALLS_PER_READ;

	cache->is_spent |= !is_allowed;
	for (size_t done = 0; done < size;) {
		size_t offset = (address + done) % READ_BYTES;
		size_t part = MIN(size - done, READ_BYTES - offset);
		const char *page = is_allowed ? find_page(cache, address + done - offset) : NULL;

		if (!page) {
			cache->failures += address >= ADDRESS_MIN;
			memset(to, 0, size);
			return false;
		}
		memcpy((char *)to + done, page + offset, part);
		done += part;
	}
	return true;
}

bool page_cache_is_spent(const struct page_cache *cache)
{
	return cache->is_spent;
}

unsigned int page_cache_failures(const struct page_cache *cache)
{
	return cache->failures;
}

uint64_t page_cache_word(struct page_cache *cache, uint64_t address)
{
	uint64_t word;

	page_cache_read(cache, &word, sizeof(word), address);
	return word;
}
