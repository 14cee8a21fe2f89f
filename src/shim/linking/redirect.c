#include "shim/linking/redirect.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/auxv.h>

#include "counters/lock.h"
#include "shim/base/fork_page.h"
#include "shim/linking/loaded_file.h"

/* Before glibc 2.34 it is in libdl, which not every program links. */
#pragma weak dladdr

#define RESTORABLE_MAX 1024

/* What the trampoline of the same number does. It never changes once `redirection` is set. */
struct binding {
	const struct redirection *redirection;
	const struct redirection_set *set;
	void *target;
	void **lazy_slot; /* which the loader overwrites at the first call of `target` */
};

struct restorable {
	void **slot;
	const struct redirection *redirection;
	bool is_relro;
};

struct pass {
	const struct redirection_set *set;
	const void *inside;
	size_t files_left;
	bool is_permanent; /* the current file cannot be unloaded */
	/* For each redirection, the executable's canonical PLT entry, if it has one. */
	void *canonical[REDIRECTIONS_MAX];
	struct redirect_counts counts;
};

static struct binding bindings[TRAMPOLINE_COUNT];
static u32 binding_count;
/* These two are under fork_page.slot_lock. */
static struct restorable restorables[RESTORABLE_MAX];
static u32 restorable_count;

static void *load(void **slot)
{
	return __atomic_load_n(slot, __ATOMIC_ACQUIRE);
}

/* Returns NULL if none is left. Two threads may each take one for a binding, harmlessly. */
static void *trampoline_for(struct binding wanted)
{
	u32 count = __atomic_load_n(&binding_count, __ATOMIC_RELAXED);

	for (u32 number = 0; number < count && number < TRAMPOLINE_COUNT; number++)
		if (__atomic_load_n(&bindings[number].redirection, __ATOMIC_ACQUIRE) ==
			    wanted.redirection &&
		    bindings[number].target == wanted.target &&
		    bindings[number].lazy_slot == wanted.lazy_slot)
			return trampoline_address(number);
	if (count < TRAMPOLINE_COUNT)
		count = __atomic_fetch_add(&binding_count, 1, __ATOMIC_RELAXED);
	if (count >= TRAMPOLINE_COUNT)
		return NULL;
	bindings[count].set = wanted.set;
	bindings[count].target = wanted.target;
	bindings[count].lazy_slot = wanted.lazy_slot;
	__atomic_store_n(&bindings[count].redirection, wanted.redirection, __ATOMIC_RELEASE);
	return trampoline_address(count);
}

static void *hook_for(struct binding wanted)
{
	const struct redirection *redirection = wanted.redirection;

	if (!redirection->direct || wanted.lazy_slot)
		return trampoline_for(wanted);
	if (wanted.set->may_be_direct(wanted.target))
		__atomic_compare_exchange_n(redirection->direct_target, &(void *){ NULL },
					    wanted.target, false, __ATOMIC_RELEASE,
					    __ATOMIC_RELAXED);
	return load(redirection->direct_target) == wanted.target ? redirection->direct
								 : trampoline_for(wanted);
}

/* The target of the hook at `address`; or NULL, if that is not a hook of this redirection. */
static void *target_of(const struct redirection *redirection, const void *address)
{
	u32 number = trampoline_number(address);

	if (number < TRAMPOLINE_COUNT && bindings[number].redirection == redirection)
		return bindings[number].target;
	return address && address == redirection->direct ? load(redirection->direct_target) : NULL;
}

/* Another set's trampoline may be in front of this redirection's. */
static bool is_hooked(const struct redirection *redirection, const void *address)
{
	while (!target_of(redirection, address) && trampoline_number(address) < TRAMPOLINE_COUNT)
		address = bindings[trampoline_number(address)].target;
	return target_of(redirection, address);
}

/* Only the loader knows a lazy slot's scope and symbol version. So it binds; then this rehooks. */
static void hook_again(const struct binding *lazy)
{
	void *target = load(lazy->lazy_slot);

	if (target == lazy->target || is_hooked(lazy->redirection, target))
		return;

	void *hook = hook_for((struct binding){ lazy->redirection, lazy->set, target });

	if (hook)
		__atomic_compare_exchange_n(lazy->lazy_slot, &target, hook, false, __ATOMIC_RELEASE,
					    __ATOMIC_RELAXED);
}

__attribute__((used)) u64 trampoline_on_call(struct trampoline_call *call, u32 number)
{
	const struct binding *binding = &bindings[number];

	call->target = binding->target;
	if (!__atomic_load_n(&binding->set->is_on, __ATOMIC_RELAXED))
		return trampoline_forward(call);

	u64 result = binding->redirection->on_call(call);

	if (binding->lazy_slot && __atomic_load_n(&binding->set->is_on, __ATOMIC_RELAXED))
		hook_again(binding);
	return result;
}

static void note_restorable(struct restorable fresh)
{
	for (u32 index = 0; index < restorable_count; index++)
		if (restorables[index].slot == fresh.slot &&
		    restorables[index].redirection == fresh.redirection)
			return;
	if (restorable_count < RESTORABLE_MAX) {
		restorables[restorable_count] = fresh;
		__atomic_store_n(&restorable_count, restorable_count + 1, __ATOMIC_RELEASE);
	}
}

/* Until it is bound, a lazy slot points into its own file's PLT. */
static bool may_be_lazy(const struct dl_phdr_info *file, const struct import_slot *slot,
			const void *target)
{
	return slot->kind == SLOT_PLT && !loaded_file_is_relro(file, slot->address) &&
	       loaded_file_segment(file, PT_LOAD, target) &&
	       (u64)target != file->dlpi_addr + slot->symbol->st_value;
}

static bool hook_slot(const struct pass *pass, const struct redirection *redirection,
		      const struct dl_phdr_info *file, const struct import_slot *slot)
{
	bool is_relro = loaded_file_is_relro(file, slot->address);
	void *target = load(slot->address);

	if (pass->is_permanent)
		note_restorable((struct restorable){ slot->address, redirection, is_relro });
	if (is_hooked(redirection, target))
		return true;

	void *hook = hook_for(
		(struct binding){ redirection, pass->set, target,
				  may_be_lazy(file, slot, target) ? slot->address : NULL });

	return hook && loaded_file_replace(slot->address, is_relro, target, hook);
}

/* A file's slots, by redirection: it has at most one for the PLT and one for data. */
struct file_slots {
	const struct redirection *list;
	struct import_slot found[REDIRECTIONS_MAX][2];
	u32 surplus;
};

static void collect_slot(const struct dl_phdr_info *file, const struct import_slot *slot,
			 void *context)
{
	struct file_slots *slots = context;

	for (size_t index = 0; slot->kind != SLOT_VARIABLE && slots->list[index].name; index++) {
		struct import_slot *found = slots->found[index];

		if (strcmp(slot->name, slots->list[index].name) != 0)
			continue;
		if (found[1].address)
			slots->surplus++;
		else
			found[found[0].address != NULL] = *slot;
	}
}

static void hook_import(struct pass *pass, size_t index, const struct dl_phdr_info *file,
			const struct import_slot *slot)
{
	void *target = slot->address ? load(slot->address) : NULL;

	/* A weak import that nothing defines is NULL. A canonical entry leads to a hooked slot. */
	if (!target || target == pass->canonical[index])
		return;
	if (slot->kind == SLOT_PLT && slot->symbol->st_shndx == SHN_UNDEF && slot->symbol->st_value)
		pass->canonical[index] = (void *)(file->dlpi_addr + slot->symbol->st_value);
	lock_take(&fork_page.slot_lock);
	if (hook_slot(pass, &pass->set->list[index], file, slot))
		pass->counts.hooked++;
	else
		pass->counts.failed++;
	lock_release(&fork_page.slot_lock);
}

static void hook_file(struct pass *pass, const struct dl_phdr_info *file)
{
	struct file_slots slots = { pass->set->list };

	loaded_file_visit_imports(file, collect_slot, &slots);
	pass->counts.failed += slots.surplus;
	for (size_t index = 0; slots.list[index].name; index++) {
		hook_import(pass, index, file, &slots.found[index][0]);
		hook_import(pass, index, file, &slots.found[index][1]);
	}
}

static int count_file(struct dl_phdr_info *file, size_t size, void *pass)
{
	((struct pass *)pass)->files_left++;
	return 0;
}

static int visit_file(struct dl_phdr_info *file, size_t size, void *context)
{
	struct pass *pass = context;
	u64 loader = getauxval(AT_BASE);

	if (pass->inside ? loaded_file_segment(file, PT_LOAD, pass->inside) != NULL
			 : !loaded_file_segment(file, PT_LOAD, count_file))
		hook_file(pass, file);
	/* Every file that is listed before the loader itself was loaded at start-up. */
	if (!loader || file->dlpi_addr == loader)
		pass->is_permanent = false;
	return !--pass->files_left;
}

struct redirect_counts redirect_begin(struct redirection_set *set, const void *inside)
{
	struct pass pass = { set, inside, .is_permanent = true };

	__atomic_store_n(&set->is_on, true, __ATOMIC_RELAXED);
	/* A file is listed before the loader is done with it. dladdr() waits for that. */
	dl_iterate_phdr(count_file, &pass);
	if (!inside && dladdr)
		dladdr(count_file, &(Dl_info){ 0 });
	dl_iterate_phdr(visit_file, &pass);
	return pass.counts;
}

/* A slot that someone else has hooked since is left alone. */
static void restore(const struct restorable *restorable)
{
	void *hook = load(restorable->slot), *target = target_of(restorable->redirection, hook);

	if (target)
		loaded_file_replace(restorable->slot, restorable->is_relro, hook, target);
}

void redirect_end(struct redirection_set *set)
{
	int saved_errno = errno;

	if (!__atomic_exchange_n(&set->is_on, false, __ATOMIC_RELAXED) ||
	    !lock_try(&fork_page.slot_lock))
		return;
	for (const struct redirection *redirection = set->list; redirection->name; redirection++)
		for (u32 index = 0; index < restorable_count; index++)
			if (restorables[index].redirection == redirection)
				restore(&restorables[index]);
	lock_release(&fork_page.slot_lock);
	errno = saved_errno;
}
