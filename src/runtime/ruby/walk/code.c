/*
 * Computes the key of a Ruby method or block, and sends the names of new ones to user space.
 *
 * The GC frees and moves what a frame points to, and new code then gets the very same addresses. So
 * a key covers the contents of the names too. Code that has moved is simply sent again.
 */
#include "runtime/ruby/walk/walk.h"
#include "walk/lease.h"

#define BLOCK_NESTING_MAX 64

/* Finds the environment of the method around a block. */
WALK_INLINE int ruby_leave_block(struct walk *walk)
{
	const struct ruby_environment *environment = (const void *)walk->object;

	if (!walk_read_object(walk, ruby_state(walk)->environment - RUBY_ENVIRONMENT_BELOW,
			      sizeof(*environment)))
		return WALK_STOP;
	ruby_state(walk)->environment = environment->outer & ~RUBY_ENVIRONMENT_TAG_MASK;
	if (!(environment->flags & RUBY_ENVIRONMENT_LOCAL))
		return WALK_CONTINUE;
	ruby_state(walk)->method.class = environment->method;
	return WALK_STOP;
}
WALK_DEFINE_LOOP(ruby_leave_block)

/* Leaves `ruby_state(walk)->method` zero for code outside any method. */
WALK_INLINE void load_method(struct walk *walk, u64 entry, u64 outer)
{
	struct ruby_method *method = &ruby_state(walk)->method;

	ruby_state(walk)->environment = outer;
	method->class = entry;
	if (outer)
		ruby_leave_block_loop(walk, BLOCK_NESTING_MAX);
	/* After a method uses $~ or $_, an svar replaces its entry, and holds it in word 1. */
	for (int hop = 0; hop < 2; hop++) {
		if (!method->class || !walk_read(walk, method, sizeof(*method), method->class))
			break;
		if ((method->flags & RUBY_IMEMO_MASK) == RUBY_IMEMO_MENT)
			return;
		if ((method->flags & RUBY_IMEMO_MASK) != RUBY_IMEMO_SVAR)
			break;
	}
	*method = (struct ruby_method){ 0 };
}

WALK_INLINE u64 ranks_bytes(u64 words)
{
	u64 direct = words < RUBY_RANKS_DIRECT ? words : RUBY_RANKS_DIRECT;

	return (direct + RUBY_RANKS_PER_WORD - 1) / RUBY_RANKS_PER_WORD * sizeof(u64) +
	       (words - direct + RUBY_RANKS_PER_BLOCK - 1) / RUBY_RANKS_PER_BLOCK *
		       RUBY_RANK_BLOCK_BYTES;
}

/* Fills `walk->code` from the iseq body in `walk->object`. */
WALK_INLINE void find_iseq_parts(struct walk *walk)
{
	struct code_record *code = &walk->code;
	u64 lines = ruby_layout(walk)->body_lines;
	u64 count = (u32)walk_object_field(walk, lines + RUBY_LINES_COUNT);
	u64 words = (u32)walk_object_field(walk, RUBY_BODY_WORDS);

	code->values[RUBY_BYTECODE] = walk_object_field(walk, RUBY_BODY_BYTECODE);
	code->values[RUBY_BYTECODE_WORDS] = words;
	if (count <= RUBY_LINE_ENTRIES_MAX && words <= RUBY_BYTECODE_WORDS_MAX) {
		code->spans[RUBY_LINES] = (struct span){ walk_object_field(walk, lines),
							 count * RUBY_LINE_ENTRY_BYTES };
		code->spans[RUBY_RANKS] =
			(struct span){ walk_object_field(walk, lines + RUBY_LINES_RANKS),
				       count > 1 ? ranks_bytes(words) : 0 };
	}
	ruby_find_string(walk, walk_object_field(walk, RUBY_BODY_LABEL), RUBY_LABEL);
	ruby_find_string(walk, walk_object_field(walk, RUBY_BODY_BASE_LABEL), RUBY_BASE_LABEL);
	ruby_find_path(walk, walk_object_field(walk, RUBY_BODY_PATH));
	ruby_find_real_path(walk, walk_object_field(walk, RUBY_BODY_PATH));
}

/* Hashes a name's length and tail. A built-in method's name may be unreadable, but is constant. */
WALK_FUNCTION u64 ruby_mix_name(struct walk *walk, u64 hash, u64 address, u64 size)
{
	u64 tail = size < WALK_OBJECT_BYTES ? size : WALK_OBJECT_BYTES;

	hash = walk_mix(hash, size);
	if (!walk ||
	    !walk_read_block(walk, walk->text, WALK_OBJECT_BYTES, address + size - tail, tail))
		return hash;
	return walk_mix_text(walk, hash, 0, tail);
}

WALK_INLINE u64 mix_span(struct walk *walk, u64 hash, enum ruby_span which)
{
	return ruby_mix_name(walk, hash, walk->code.spans[which].address,
			     walk->code.spans[which].size);
}

WALK_INLINE bool describe(struct walk *walk, u64 key, bool is_iseq)
{
	__builtin_memset(&walk->code, 0, sizeof(walk->code));
	if (is_iseq)
		find_iseq_parts(walk);
	else
		ruby_find_symbol(walk, walk_object_field(walk, RUBY_DEFINITION_NAME), RUBY_LABEL);
	if (ruby_state(walk)->method.owner)
		ruby_find_owner(walk, ruby_state(walk)->method.owner);
	for (u64 index = 0; index <= RUBY_RANKS; index++)
		if (!walk_send_memory(walk, walk->code.spans[index].address,
				      walk->code.spans[index].size))
			return false;
	return walk_send_code(walk, key, 0);
}

/* `walk->object` is an iseq body or a C method's definition. Returns 0 while GC moves a name. */
WALK_INLINE u64 key_with_names(struct walk *walk, u64 key, bool is_iseq)
{
	u64 owner = ruby_state(walk)->method.owner, digest = walk_recall(walk, owner);

	/* Neighbouring frames mostly share their class and their file. */
	if (owner && !digest) {
		if (!ruby_find_owner(walk, owner))
			return 0;
		digest = walk_remember(walk, owner, mix_span(walk, 1, RUBY_OWNER));
	}
	key = walk_mix(key, digest);
	if (is_iseq) {
		u64 path = walk_object_field(walk, RUBY_BODY_PATH);

		digest = walk_recall(walk, path);
		if (!digest) {
			ruby_find_path(walk, path);
			digest = walk_remember(walk, path, mix_span(walk, 1, RUBY_PATH));
		}
		key = walk_mix(key, digest);
	}
	/* A method's ID determines its label, and is never reused. */
	if (is_iseq && !owner) {
		ruby_find_string(walk, walk_object_field(walk, RUBY_BODY_LABEL), RUBY_LABEL);
		key = mix_span(walk, key, RUBY_LABEL);
	}
	key |= 1;
	if (!walk_code_is_known(walk, key) && !describe(walk, key, is_iseq))
		walk->incomplete = true;
	return key;
}

/* The cache is two-way, so that two hot methods do not keep evicting each other's lease. */
WALK_INLINE struct lease *name_lease(struct walk *walk, u64 key)
{
	struct lease *pair =
		&walk->name_leases[walk_opaque(key >> 32) & (WALK_NAME_LEASE_SLOTS - 2)];

	if (pair[0].fingerprint == key)
		return &pair[0];
	return pair[1].fingerprint == key || pair[1].until_ns < pair[0].until_ns ? &pair[1]
										 : &pair[0];
}

u64 ruby_code_key(struct walk *walk, u64 iseq, u64 entry, u64 outer)
{
	if (!walk)
		return 0;

	const struct ruby_method *method = &ruby_state(walk)->method;

	load_method(walk, entry, outer);

	u64 key = walk_mix(walk_mix(walk->salt, method->name), method->owner);

	if (iseq) {
		if (!walk_read_object(walk, iseq, RUBY_ISEQ_BODY + sizeof(u64)) ||
		    (walk_object_field(walk, 0) & RUBY_IMEMO_MASK) != RUBY_IMEMO_ISEQ ||
		    !walk_read_object(walk, walk_object_field(walk, RUBY_ISEQ_BODY),
				      ruby_layout(walk)->body_lines + RUBY_LINES_BYTES))
			return 0;
		key = walk_mix(key, walk_object_field(walk, RUBY_BODY_BYTECODE));
		key = walk_mix(key, walk_object_field(walk, RUBY_BODY_LABEL));
		key = walk_mix(key, walk_object_field(walk, RUBY_BODY_PATH));
		key = walk_mix(key, walk_object_field(walk, RUBY_BODY_FIRST_LINE) << 32 |
					    (u32)walk_object_field(walk, RUBY_BODY_WORDS));
	} else {
		if (!walk_read_object(walk, method->definition, RUBY_DEFINITION_NAME + sizeof(u64)))
			return 0;
		ruby_state(walk)->function = walk_object_field(walk, RUBY_DEFINITION_FUNCTION);
		key = walk_mix(key, walk_object_field(walk, RUBY_DEFINITION_NAME));
	}

	/*
	 * A method's ID and addresses are read each time. Once they have been stable for a while,
	 * the names that they point to are leased, as a caller's frame is.
	 */
	struct lease *lease = name_lease(walk, key);

	if (walk->use_leases && lease_holds(walk, lease, key)) {
		lease->uses++;
		return lease->frame.code;
	}

	struct script_frame named = { .code = key_with_names(walk, key, iseq) };

	if (named.code)
		lease_renew(walk, lease, key, &named,
			    method->owner ? LEASE_METHOD_MAX_NS : LEASE_FRAME_MAX_NS);
	return named.code;
}
