/*
 * traffic.c
 *		The events: each one's key, item, slice, id and time.
 */
#include <math.h>

#include "load.h"

/* Inverses modulo 2^32, so that the key can be recovered from an item. */
#define KEY_MULTIPLIER 0x9e3779b1u
#define KEY_MULTIPLIER_INVERSE 0x0e8b2f51u

static double zipf_low;
static double zipf_range;

/* The finalizer of SplitMix64, a bijection. */
static uint64_t
mix_bits(uint64_t x)
{
	x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
	x = (x ^ x >> 27) * 0x94d049bb133111eb;
	return x ^ x >> 31;
}

static double
draw_uniform(int64_t event, int draw)
{
	return (double) (mix_bits(((uint64_t) event * 4 + draw) * 0x9e3779b97f4a7c15) >> 11) * 0x1p-53;
}

void
init_traffic(const Load *load)
{
	if (load->skew == 1)
		errx(1, "the skew cannot be exactly 1");
	zipf_low = pow(0.5, 1 - load->skew);
	zipf_range = pow((double) load->keys + 0.5, 1 - load->skew) - zipf_low;
}

/* Returns the zero-based rank of the event's key, by the continuous approximation of Zipf's law. */
uint32_t
get_event_key(const Load *load, int64_t event)
{
	if (load->hot > 0 && draw_uniform(event, 2) < load->hot)
		return 0;
	return (uint32_t) (pow(zipf_low + draw_uniform(event, 1) * zipf_range, 1 / (1 - load->skew)) -
					   0.5);
}

int32_t
get_event_slice(const Load *load, int64_t event)
{
	return (int32_t) (draw_uniform(event, 3) * (double) load->slices);
}

int64_t
get_event_id(const Load *load, int64_t event)
{
	return load->ids[0] == 'r' ? (int64_t) (mix_bits(event) >> 1) : event;
}

int64_t
get_event_time(const Load *load, int64_t event)
{
	return load->first_time + (int64_t) ((double) event * load->interval);
}

/* Writes load->bytes hexadecimal digits.  Two keys share a prefix only by chance. */
char *
put_item(const Load *load, char *out, uint32_t key)
{
	uint64_t digits = mix_bits(key) >> 32 | (uint64_t) (key * KEY_MULTIPLIER) << 32;

	for (int i = 0; i < load->bytes; i++, digits <<= 4)
	{
		if (i > 0 && i % 16 == 0)
			digits = mix_bits((uint64_t) key << 16 | i);
		*out++ = "0123456789abcdef"[digits >> 60];
	}
	return out;
}

uint32_t
parse_item_key(const char *item)
{
	char digits[9] = {0};

	return (uint32_t) strtoul(strncpy(digits, item, 8), nullptr, 16) * KEY_MULTIPLIER_INVERSE;
}
