/*
 * scaled_numeric.c
 *		Converts between numeric and an int64 in units of 10^-scale.
 *
 * The server has no function that reads a numeric without allocating, so this
 * file reads the short on-disk format, which pg_upgrade keeps stable: a 16-bit
 * header, then base-10000 digits, the most significant first.
 */
#include "postgres.h"

#include <stdckdint.h>

#include "utils/fmgrprotos.h"
#include "utils/numeric.h"

#include "common/compat.h"
#include "scan/scaled_numeric.h"

static constexpr uint16 HEADER_FORMAT_MASK = 0xC000;
static constexpr uint16 HEADER_FORMAT_SHORT = 0x8000;
static constexpr uint16 HEADER_NEGATIVE = 0x2000;
static constexpr int HEADER_DISPLAY_SCALE_SHIFT = 7;
static constexpr uint16 HEADER_FIELD_MASK = 0x3F; /* of the display scale, and of the weight */
static constexpr uint16 HEADER_WEIGHT_SIGN = 0x40;
static constexpr int DIGIT_BASE = 10000;
static constexpr int DECIMALS_PER_DIGIT = 4;
static constexpr int MAX_DIGITS = 4;

static constexpr int DEFAULT_SCALE = 6;
static constexpr int MAX_SCALE = 10;

static const int64 powers_of_ten[] = {1,
									  10,
									  100,
									  1000,
									  10000,
									  100000,
									  1000000,
									  10000000,
									  100000000,
									  1000000000,
									  10000000000,
									  100000000000,
									  1000000000000,
									  10000000000000,
									  100000000000000,
									  1000000000000000,
									  10000000000000000};

/* Returns a scale at which most values of a numeric with this type modifier are integers. */
int
choose_numeric_scale(int32 typmod)
{
	int scale = typmod < (int32) VARHDRSZ ? DEFAULT_SCALE : (typmod - VARHDRSZ) & 0xFFFF;

	return scale <= MAX_SCALE ? scale : DEFAULT_SCALE;
}

/*
 * Stores "datum" times 10^scale in *result, and its number of displayed decimals
 * in *display_scale.  Returns false if it displays more than "scale" decimals, is
 * too large, is not finite, or is toasted.
 */
bool
convert_numeric_to_scaled(Datum datum, int scale, int64 *result, int *display_scale)
{
	const struct varlena *value = (struct varlena *) DatumGetPointer(datum);
	uint16 header;

	if (VARATT_IS_EXTERNAL(value) || VARATT_IS_COMPRESSED(value))
		return false;

	const char *data = VARDATA_ANY(value);
	int digit_count = (int) (VARSIZE_ANY_EXHDR(value) / sizeof(int16)) - 1;

	memcpy(&header, data, sizeof(header));
	*display_scale = header >> HEADER_DISPLAY_SCALE_SHIFT & HEADER_FIELD_MASK;
	if ((header & HEADER_FORMAT_MASK) != HEADER_FORMAT_SHORT || *display_scale > scale ||
		digit_count > MAX_DIGITS)
		return false;

	int weight = (header & HEADER_FIELD_MASK) - (header & HEADER_WEIGHT_SIGN);
	int exponent = (weight + 1 - digit_count) * DECIMALS_PER_DIGIT + scale;
	int64 mantissa = 0;

	for (int i = 1; i <= digit_count; i++)
	{
		int16 digit;

		memcpy(&digit, data + i * sizeof(int16), sizeof(digit));
		mantissa = mantissa * DIGIT_BASE + digit;
	}
	if (header & HEADER_NEGATIVE)
		mantissa = -mantissa;
	if (abs(exponent) >= (int) lengthof(powers_of_ten))
		return false;
	if (exponent >= 0)
		return !ckd_mul(result, mantissa, powers_of_ten[exponent]);
	*result = mantissa / powers_of_ten[-exponent];
	return mantissa % powers_of_ten[-exponent] == 0;
}

/*
 * Returns "value" times 10^-scale with "display_scale" decimals, which must be
 * enough to show it exactly.  Allocates in the current memory context.
 */
Datum
convert_scaled_to_numeric(int64 value, int scale, int display_scale)
{
	Assert(display_scale <= scale && value % powers_of_ten[scale - display_scale] == 0);

	Numeric result = int64_div_fast_to_numeric(value, scale);

	return DirectFunctionCall2(numeric_round, NumericGetDatum(result),
							   Int32GetDatum(display_scale));
}
