#include "runtime/python/calls/opcodes.h"

/* clang-format off */
static const struct {
	int minor;
	u8 kinds[256];
} versions[] = {
	{ 11, { [22] = OP_CALL, [64 ... 67] = OP_CALL, [72 ... 73] = OP_CALL, [76 ... 81] = OP_CALL,
		[113] = OP_CALL, [142] = OP_CALL, [166] = OP_CALL, [171] = OP_CALL,
		[60] = OP_STORE_ITEM, [168] = OP_STORE_ITEM, [61] = OP_DELETE_ITEM,
		[2] = OP_PUSH_NULL, [34] = OP_EXTENDED_ARG, [144] = OP_EXTENDED_ARG,
		[101] = OP_NAME, [47 ... 48] = OP_GLOBAL, [116] = OP_GLOBAL,
		[56 ... 59] = OP_METHOD, [62 ... 63] = OP_METHOD, [160] = OP_METHOD,
		[39] = OP_PLAIN_ATTR, [41] = OP_PLAIN_ATTR, [106] = OP_PLAIN_ATTR } },
	{ 12, { [29] = OP_CALL, [34] = OP_CALL, [38 ... 48] = OP_CALL, [142] = OP_CALL,
		[171] = OP_CALL, [241] = OP_CALL, [244] = OP_CALL,
		[27] = OP_STORE_ITEM, [60] = OP_STORE_ITEM, [61] = OP_DELETE_ITEM,
		[2] = OP_PUSH_NULL, [144] = OP_EXTENDED_ARG,
		[101] = OP_NAME, [111] = OP_GLOBAL, [116] = OP_GLOBAL,
		[70] = OP_ATTR, [76] = OP_ATTR, [80 ... 82] = OP_ATTR, [106] = OP_ATTR } },
	{ 13, { [53 ... 54] = OP_CALL, [57] = OP_CALL, [162 ... 181] = OP_CALL, [244 ... 246] = OP_CALL,
		[38 ... 39] = OP_STORE_ITEM, [9] = OP_DELETE_ITEM,
		[34] = OP_PUSH_NULL, [71] = OP_EXTENDED_ARG,
		[92] = OP_NAME, [91] = OP_GLOBAL, [203] = OP_GLOBAL,
		[82] = OP_ATTR, [191] = OP_ATTR, [194 ... 197] = OP_ATTR } },
	{ 14, { [4] = OP_CALL, [52] = OP_CALL, [55] = OP_CALL, [143 ... 165] = OP_CALL,
		[250 ... 252] = OP_CALL,
		[37 ... 38] = OP_STORE_ITEM, [8] = OP_DELETE_ITEM,
		[33] = OP_PUSH_NULL, [69] = OP_EXTENDED_ARG,
		[93] = OP_NAME, [92] = OP_GLOBAL, [192] = OP_GLOBAL,
		[80] = OP_ATTR, [177 ... 178] = OP_ATTR, [181 ... 184] = OP_ATTR } },
	{ 15, { [4] = OP_CALL, [50] = OP_CALL, [53] = OP_CALL, [144 ... 168] = OP_CALL,
		[249 ... 251] = OP_CALL,
		[35 ... 36] = OP_STORE_ITEM, [8] = OP_DELETE_ITEM,
		[31] = OP_PUSH_NULL, [67] = OP_EXTENDED_ARG,
		[92] = OP_NAME, [91] = OP_GLOBAL, [196] = OP_GLOBAL,
		[79] = OP_ATTR, [183 ... 184] = OP_ATTR, [187 ... 190] = OP_ATTR } },
};
/* clang-format on */

enum python_opcode python_opcode_of(int minor, u8 opcode)
{
	for (size_t index = 0; index < sizeof(versions) / sizeof(*versions); index++)
		if (versions[index].minor == minor)
			return versions[index].kinds[opcode];
	return OP_OTHER;
}
