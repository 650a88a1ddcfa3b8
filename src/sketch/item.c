/*
 * item.c
 *		The text representation of items, which is displayed and breaks ties in rankings.
 */
#include "sketch/item.h"

#include <arpa/inet.h>
#include <stdio.h>

#include "sketch/platform.h"

/* Avoids snprintf(), because ranking formats every item of a tie. */
static uint32_t
format_bigint(int64_t value, char *text)
{
	uint64_t magnitude = get_absolute_value(value);
	uint32_t length = 1 + (value < 0);

	for (uint64_t power = 10; power <= magnitude; power *= 10)
		length++;
	text[0] = '-'; /* overwritten unless value < 0 */
	for (uint32_t i = length; i-- > (value < 0); magnitude /= 10)
		text[i] = (char) ('0' + magnitude % 10);
	return length;
}

static uint32_t
format_uuid(const uint8_t *bytes, char *text)
{
	uint32_t length = 0;

	for (int i = 0; i < 16; i++)
	{
		if (i == 4 || i == 6 || i == 8 || i == 10)
			text[length++] = '-';
		text[length++] = "0123456789abcdef"[bytes[i] >> 4];
		text[length++] = "0123456789abcdef"[bytes[i] & 15];
	}
	return length;
}

/*
 * Write the text of a bigint, uuid or inet item, as the type's output function prints it, and
 * return its length.  "text" must have ITEM_TEXT_BYTES bytes, and is not null-terminated.
 */
uint32_t
item_format_text(ItemKind kind, const char *item, uint32_t length, char *text)
{
	SKETCH_ASSERT(kind != ITEM_TEXT && item_is_valid(kind, item, length));
	if (kind == ITEM_BIGINT)
		return format_bigint((int64_t) convert_big_endian(load_word(item)), text);
	if (kind == ITEM_UUID)
		return format_uuid((const uint8_t *) item, text);

	/* inet_ntop() cannot fail: the family is valid and the buffer exceeds INET6_ADDRSTRLEN. */
	uint32_t mask_bits = (uint8_t) item[length - 1];
	size_t end = strlen(inet_ntop(length == 5 ? AF_INET : AF_INET6, item, text, ITEM_TEXT_BYTES));

	if (mask_bits < (length - 1) * 8)
		end += snprintf(text + end, ITEM_TEXT_BYTES - end, "/%u", mask_bits);
	return (uint32_t) end;
}
