#include "inject/remote_call/stub.h"

#include <unistd.h>

#include "base/process_memory.h"
#include "base/procfs.h"
#include "inject/remote_call/signal_frame.h"

/* "transect". In every version, the stub's data must begin with this, `user` and `stack`. */
#define MAGIC 0x746365736e617274ULL

bool stub_place_in(struct stub *stub, const struct mapped_module *file)
{
	u64 code_end = file->code.address + file->code.size, size = stub_end - stub_start;
	GElf_Phdr segment;

	for (int index = 0; gelf_getphdr(binary_elf(file->binary), index, &segment); index++) {
		u64 start = file->bias + segment.p_vaddr, end = start + segment.p_memsz;
		u64 address = (end + sizeof(u64) - 1) & -sizeof(u64);

		if (segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
		    end > file->code.address && end <= code_end && code_end - end < PAGE_BYTES &&
		    address + size <= code_end) {
			*stub = (struct stub){ { address, size },
					       file->fd,
					       segment.p_offset + (address - start) };
			return true;
		}
	}
	return false;
}

u64 stub_address(const struct stub *stub, const u8 *label)
{
	return stub->place.address + (label - stub_start);
}

/* Words are written in order, so even a partly written stub has its magic number. */
bool stub_install(const struct stub *stub, const struct held_thread *thread, struct stub_data data)
{
	data.magic = MAGIC;
	data.user = procfs_namespace_tid(thread->tid);
	data.stack = 0;
	return held_thread_write_code(thread, stub->place.address, &data, sizeof(data)) &&
	       held_thread_write_code(thread, stub->place.address + sizeof(data),
				      stub_start + sizeof(data), stub->place.size - sizeof(data));
}

bool stub_note_stack(const struct stub *stub, const struct held_thread *thread, u64 stack)
{
	return held_thread_write_code(thread,
				      stub->place.address + offsetof(struct stub_data, stack),
				      &stack, sizeof(stack));
}

void stub_erase(const struct stub *stub, const struct held_thread *thread)
{
	/* Past the end of the file, the page holds zeros. */
	g_autofree u8 *original = g_malloc0(stub->place.size);

	if (pread(stub->fd, original, stub->place.size, (off_t)stub->file_offset) >= 0)
		held_thread_write_code(thread, stub->place.address, original, stub->place.size);
}

static bool read_data(const struct stub *stub, pid_t tid, struct stub_data *data)
{
	return memory_read(tid, data, sizeof(*data), stub->place.address) && data->magic == MAGIC;
}

pid_t stub_owner_tid(const struct stub *stub, pid_t pid)
{
	struct stub_data data;

	if (!read_data(stub, procfs_live_thread(pid), &data))
		return 0;

	g_autoptr(GArray) threads = procfs_threads(pid);

	for (guint index = 0; index < threads->len; index++) {
		pid_t tid = g_array_index(threads, pid_t, index);

		if ((u64)procfs_namespace_tid(tid) == data.user && procfs_thread_is_alive(tid))
			return tid;
	}
	return 0;
}

bool stub_is_in_use(const struct stub *stub, pid_t user, u64 pc, u64 sp)
{
	struct stub_data data;

	return read_data(stub, user, &data) &&
	       (pc - stub->place.address < stub->place.size ||
		(data.stack && sp - data.stack < STUB_STACK_BYTES) ||
		signal_frame_exists(user, (struct span){ sp, SIGNAL_FRAME_REACH_BYTES },
				    stub->place));
}
