/*
 * scaled_numeric.h
 *		Converts between numeric and an int64 in units of 10^-scale.
 */
#ifndef TOPK_SCALED_NUMERIC_H
#define TOPK_SCALED_NUMERIC_H

extern int choose_numeric_scale(int32 typmod);
[[nodiscard]] extern bool convert_numeric_to_scaled(Datum datum, int scale, int64 *result,
													int *display_scale);
extern Datum convert_scaled_to_numeric(int64 value, int scale, int display_scale);

#endif
