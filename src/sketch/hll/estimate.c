/*
 * estimate.c
 *		The number of members in the union of a complete set and a sampled one.
 *
 * Both parts use one maximum-likelihood estimator.  A register is either observed at a rank, or
 * only known to be at most some rank.  For the complete set, an empty register is at most 0.  For
 * the sampled set, the estimate is of the members that the complete set lacks: only those can
 * exceed its register, and only a rank above the sampling level was kept.
 */
#include <math.h>

#include "sketch/hll/member_set.h"

/* Each part is within this many standard errors with a probability of 0.997. */
constexpr double STANDARD_ERRORS = 3;

/* See estimate_sampled_part(). */
constexpr double PRIOR_COUPONS = 2;

/* Keeps sums of bounds far from overflow. */
constexpr double MAX_ESTIMATE = 1e17;

typedef struct Observations
{
	uint32_t observed[HLL_MAX_RANK + 1]; /* by rank */
	uint32_t observed_count;
	int max_rank;
	double exposure; /* over all registers, the probability that a new hash raises them */
} Observations;

/* The probability that a hash has this rank, and also that it has a greater one. */
static inline double
get_rank_probability(int rank)
{
	SKETCH_ASSERT(rank >= 0 && rank <= HLL_MAX_RANK);
	return 1.0 / (double) (UINT64_C(1) << rank);
}

/* Records that a register went from at most "floor" to "rank".  It had been observed if "old_rank"
 * exceeds "floor". */
static inline void
raise_register(Observations *observations, int floor, int old_rank, int rank)
{
	int previous = old_rank > floor ? old_rank : floor;

	if (rank <= previous)
		return;
	if (old_rank > floor)
		observations->observed[old_rank]--;
	else
		observations->observed_count++;
	observations->observed[rank]++;
	observations->max_rank = rank > observations->max_rank ? rank : observations->max_rank;
	observations->exposure -= get_rank_probability(previous) - get_rank_probability(rank);
}

/* Solves the likelihood equation for the members in each register, by a fixed-point iteration. */
static double
estimate_from_observations(const Observations *observations)
{
	double rate = 0;

	for (int iteration = 0; iteration < (observations->observed_count > 16 ? 6 : 1); iteration++)
	{
		double denominator = fmax(observations->exposure, get_rank_probability(HLL_MAX_RANK));

		for (int rank = 1; rank <= observations->max_rank; rank++)
		{
			double probability = get_rank_probability(rank);
			double x = rate * probability;

			if (observations->observed[rank] > 0)
				denominator += observations->observed[rank] * probability *
							   (x < 1e-3 ? 0.5 : 1 / x - 1 / expm1(x));
		}
		rate = observations->observed_count / denominator;
	}
	return rate * HLL_REGISTER_COUNT;
}

static int64_t
convert_to_count(double estimate)
{
	return (int64_t) fmin(estimate, MAX_ESTIMATE);
}

static Bounds
estimate_complete_part(const MemberSet *set, const Observations *observations)
{
	if (!set->is_approximate)
		return (Bounds){set->count, set->count, set->count};

	/* While registers seldom collide, the variance is half of a full HyperLogLog's. */
	double estimate = estimate_from_observations(observations);
	double variance = fmin(1.08, 0.5 + 0.3 * estimate / HLL_REGISTER_COUNT) / HLL_REGISTER_COUNT;
	double margin = STANDARD_ERRORS * estimate * sqrt(variance);
	double min = fmax(observations->observed_count, floor(estimate - margin));

	return (Bounds){.count = convert_to_count(fmax(min, round(estimate))),
					.min = convert_to_count(min),
					.max = convert_to_count(ceil(estimate + margin) + 1)};
}

/* The number of raised registers is nearly Poisson, whose square root has a standard error of 0.5.
 */
static Bounds
estimate_sampled_part(const Observations *observations)
{
	double count = observations->observed_count;
	double estimate = estimate_from_observations(observations);
	double members_per_coupon =
		count > 0 ? estimate / count : HLL_REGISTER_COUNT / fmax(observations->exposure, 1e-12);
	double low = fmax(0, sqrt(count) - STANDARD_ERRORS / 2);
	double high = sqrt(count + 1) + STANDARD_ERRORS / 2;
	double min = fmax(count, floor(low * low * members_per_coupon));

	/*
	 * Small items far outnumber large ones, so one with a few coupons is more likely lucky than
	 * large.  Under a power-law prior the expected count is about PRIOR_COUPONS coupons lower.
	 */
	estimate -= PRIOR_COUPONS * members_per_coupon;
	return (Bounds){.count = convert_to_count(fmax(min, round(estimate))),
					.min = convert_to_count(min),
					.max = convert_to_count(ceil(high * high * members_per_coupon))};
}

/*
 * Return bounds on the size of a union.  "known" holds all of its members.  Of the others,
 * "sampled" holds those whose rank exceeds "level"; at level 0 there are no others.
 */
Bounds
estimate_members(const MemberSet *known, const MemberSet *sampled, int level)
{
	/* Zero between calls, so that a small set costs only its own size. */
	static uint8_t known_ranks[HLL_REGISTER_COUNT];
	static uint8_t sampled_ranks[HLL_REGISTER_COUNT];

	if (level == 0 && !known->is_approximate)
		return (Bounds){known->count, known->count, known->count};

	Observations complete = {.exposure = HLL_REGISTER_COUNT};
	Observations missing = {.exposure = HLL_REGISTER_COUNT * get_rank_probability(level)};

	for (CouponIterator coupon = {.set = known}; read_next_coupon(&coupon);)
		if (coupon.rank > known_ranks[coupon.index])
		{
			raise_register(&complete, 0, known_ranks[coupon.index], coupon.rank);
			known_ranks[coupon.index] = (uint8_t) coupon.rank;
		}
	for (int rank = level + 1; rank <= complete.max_rank; rank++)
		missing.exposure -=
			complete.observed[rank] * (get_rank_probability(level) - get_rank_probability(rank));
	for (CouponIterator coupon = {.set = sampled}; read_next_coupon(&coupon);)
		if (coupon.rank > sampled_ranks[coupon.index])
		{
			raise_register(&missing,
						   known_ranks[coupon.index] > level ? known_ranks[coupon.index] : level,
						   sampled_ranks[coupon.index], coupon.rank);
			sampled_ranks[coupon.index] = (uint8_t) coupon.rank;
		}
	for (CouponIterator coupon = {.set = known}; read_next_coupon(&coupon);)
		known_ranks[coupon.index] = 0;
	for (CouponIterator coupon = {.set = sampled}; read_next_coupon(&coupon);)
		sampled_ranks[coupon.index] = 0;

	Bounds bounds = estimate_complete_part(known, &complete);
	Bounds others = level > 0 ? estimate_sampled_part(&missing) : (Bounds){};

	return (Bounds){bounds.count + others.count, bounds.min + others.min, bounds.max + others.max};
}
