/*
 * summary_model_test.c
 *		Random sequences of additions, merges and truncations, checked against exact counts.
 */
#include <math.h>
#include <stdio.h>

#include "harness.h"
#include "sketch/summary_format.h"

static constexpr int MAX_ITEMS = 2500;
static constexpr int NODE_COUNT = 4;

/* A summary, and the exact counts of the same events. */
typedef struct Node
{
	Summary *summary;
	int64_t counts[MAX_ITEMS];
	bool seen[MAX_ITEMS];
	int64_t total;
} Node;

typedef enum WeightDistribution
{
	UNIT,
	POSITIVE,
	SIGNED,
	HUGE_AND_SIGNED,
	DISTRIBUTION_COUNT
} WeightDistribution;

static char items[MAX_ITEMS][320];
static uint32_t lengths[MAX_ITEMS];
static Node nodes[NODE_COUNT];

/* Parameters of the current test case. */
static uint32_t item_count;
static WeightDistribution weight_distribution;
static Summary *pins;

/* Item 0 is empty.  Item i is the digits of i after a prefix of varying length and byte value. */
static void
make_items(void)
{
	for (uint32_t i = 1; i < MAX_ITEMS; i++)
	{
		uint32_t prefix = i % 50 == 0 ? 300 : i % 23;

		memset(items[i], i % 3 == 0 ? '\0' : i % 3 == 1 ? 'x' : '\xff', prefix);
		lengths[i] = prefix + (uint32_t) snprintf(items[i] + prefix, 16, "%u", i);
	}
}

static uint32_t
get_item_number(const RankedItem *row)
{
	uint32_t number = 0;

	for (uint32_t i = 0; i < row->length; i++)
	{
		if (row->item[i] >= '0' && row->item[i] <= '9')
			number = number * 10 + (uint32_t) (row->item[i] - '0');
	}
	CHECK(number < item_count && lengths[number] == row->length);
	CHECK(memcmp(items[number], row->item, row->length) == 0);
	return number;
}

static bool
sorts_before(uint32_t a, uint32_t b)
{
	int order = memcmp(items[a], items[b], lengths[a] < lengths[b] ? lengths[a] : lengths[b]);

	return order < 0 || (order == 0 && lengths[a] < lengths[b]);
}

static Summary *
create_random_summary(void)
{
	static const uint32_t capacities[] = {4, 13, 64, 300, 512, MAX_ITEMS};
	Summary *summary = summary_create(nullptr, ITEM_TEXT, 1 + (int) draw_random_below(20),
									  capacities[draw_random_below(6)]);

	if (draw_random_below(2))
		summary_set_pins(summary, pins);
	return summary;
}

static void
reset_node(Node *node)
{
	if (node->summary)
		summary_free(node->summary);
	memset(node, 0, sizeof(Node));
	node->summary = create_random_summary();
}

static void
check_ranking(Node *node)
{
	static RankedItem rows[MAX_ITEMS], top[MAX_ITEMS];
	uint32_t size = summary_rank(node->summary, MAX_ITEMS, rows);
	uint32_t n = draw_random_below(size + 1);
	bool exact = !summary_is_lossy(node->summary);
	bool ranked[MAX_ITEMS] = {false};
	int64_t max_below = INT64_MIN;

	CHECK(summary_rank(node->summary, n, top) == n);
	for (uint32_t i = 0; i < size; i++)
	{
		uint32_t item = get_item_number(&rows[i]);

		CHECK(node->seen[item] && !ranked[item]);
		ranked[item] = true;
		CHECK(i == 0 || rows[i - 1].bounds.count > rows[i].bounds.count ||
			  (rows[i - 1].bounds.count == rows[i].bounds.count &&
			   sorts_before(get_item_number(&rows[i - 1]), item)));
		CHECK(i >= n || (top[i].item == rows[i].item && top[i].certain == rows[i].certain));
	}
	for (uint32_t item = 0; item < item_count; item++)
	{
		if (ranked[item] || !node->seen[item])
			continue;
		CHECK(!exact && node->counts[item] <= summary_get_unranked_max(node->summary));
		max_below = node->counts[item] > max_below ? node->counts[item] : max_below;
	}
	while (size-- > 0)
	{
		int64_t true_count = node->counts[get_item_number(&rows[size])];

		CHECK(rows[size].bounds.min <= true_count && true_count <= rows[size].bounds.max);
		CHECK(rows[size].certain ? true_count >= max_below : !exact);
		max_below = true_count > max_below ? true_count : max_below;
	}
}

static void
check_node(Node *node)
{
	Bounds untracked = summary_get_untracked_bounds(node->summary);

	CHECK(summary_get_total(node->summary) == node->total);
	CHECK(untracked.min <= 0 && untracked.max >= 0);
	for (uint32_t item = 0; item < item_count; item++)
	{
		Bounds bounds = summary_estimate(node->summary, items[item], lengths[item]);

		CHECK(bounds.min <= node->counts[item] && node->counts[item] <= bounds.max);
		CHECK(bounds.min <= bounds.count && bounds.count <= bounds.max);
		CHECK(bounds.min == bounds.max || summary_is_lossy(node->summary));
		CHECK(weight_distribution >= SIGNED || bounds.min == bounds.count);
		CHECK(summary_is_tracked(node->summary, items[item], lengths[item]) ||
			  (untracked.min <= bounds.min && bounds.max <= untracked.max));
	}
	check_ranking(node);
}

static int64_t
draw_random_weight(void)
{
	int64_t signed_weight = (int64_t) draw_random_below(21) - 9;

	if (weight_distribution == HUGE_AND_SIGNED)
		return signed_weight *
			   (draw_random_below(3) ? 1 : 1000000007 * (int64_t) draw_random_below(1000));
	return weight_distribution == SIGNED   ? signed_weight :
		   weight_distribution == POSITIVE ? draw_random_below(1000) :
											 1;
}

static void
record_event(Node *node, uint32_t item, int64_t weight)
{
	node->counts[item] += weight;
	node->seen[item] = true;
	node->total += weight;
}

/* Add skewed, uniform, round-robin or sorted events.  A random start shifts the frequent items. */
static void
add_events(Node *node)
{
	uint32_t events = draw_random_below(4 * item_count);
	uint32_t start = draw_random_below(3) ? 0 : draw_random_below(item_count);
	uint32_t pattern = draw_random_below(4);

	for (uint32_t i = 0; i < events; i++)
	{
		uint32_t choices[] = {(uint32_t) pow(item_count, draw_random_below(1000) / 1000.0) - 1,
							  draw_random_below(item_count), i, i / 4};
		uint32_t item = (start + choices[pattern]) % item_count;
		int64_t weight = draw_random_weight();

		summary_add(node->summary, items[item], lengths[item], weight);
		record_event(node, item, weight);
	}
}

static void
merge_encoded(Summary *summary, Summary *other, uint32_t keep)
{
	size_t size;
	char *bytes = summary_encode(other, keep, nullptr, 3, &size);

	summary_merge_encoded(summary, bytes + 3, size - 3);
	sketch_free(bytes);
}

static void
merge_nodes(Node *node, Node *other)
{
	if (node == other || draw_random_below(2))
		summary_merge(node->summary, other->summary);
	else
		merge_encoded(node->summary, other->summary, draw_random_below(2 * item_count));
	node->total += other->total;
	for (uint32_t item = 0; item < item_count; item++)
	{
		node->counts[item] += other->counts[item];
		node->seen[item] |= other->seen[item];
	}
}

static void
replace_summary(Node *node, Summary *summary)
{
	summary_free(node->summary);
	node->summary = summary;
}

static void
truncate_node(Node *node)
{
	Summary *truncated = create_random_summary();

	merge_encoded(truncated, node->summary, draw_random_below(item_count));
	check_node(node);
	replace_summary(node, truncated);
}

static void
omit_random_items(Node *node)
{
	int64_t total = 0, lower_bound = 0, upper_bound = 0;

	for (uint32_t item = 0; item < item_count; item += 1 + draw_random_below(9))
	{
		int64_t weight = draw_random_weight();

		if (summary_is_tracked(node->summary, items[item], lengths[item]))
			continue;
		record_event(node, item, weight);
		total += weight;
		lower_bound = weight < lower_bound ? weight : lower_bound;
		upper_bound = weight > upper_bound ? weight : upper_bound;
	}
	summary_omit(node->summary, total, lower_bound, upper_bound);
}

static void
apply_random_operation(Node *node)
{
	uint32_t item = draw_random_below(item_count);

	switch (draw_random_below(16))
	{
		case 0:
			reset_node(node);
			break;
		case 1:
		case 2:
			truncate_node(node);
			break;
		case 3:
			replace_summary(node, summary_copy(node->summary, nullptr));
			break;
		case 4:
			summary_set_pins(node->summary, draw_random_below(2) ? pins : nullptr);
			summary_pin(node->summary, items[item], lengths[item]);
			break;
		case 5:
			if (summary_remove(node->summary, items[item], lengths[item]))
				node->counts[item] = node->seen[item] = 0;
			break;
		case 6:
			omit_random_items(node);
			break;
		case 7:
		case 8:
		case 9:
			merge_nodes(node, &nodes[draw_random_below(NODE_COUNT)]);
			break;
		default:
			add_events(node);
	}
}

static void
test_bounds_and_certainty_match_oracle(void)
{
	for (int round = 0; round < scale_case_count(120); round++)
	{
		item_count = 2 + draw_random_below(round % 3 == 0 ? MAX_ITEMS - 2 : 100);
		weight_distribution = round % DISTRIBUTION_COUNT;
		pins = summary_create(nullptr, ITEM_TEXT, 1, MAX_ITEMS);
		for (uint32_t item = 0; item < item_count; item += 1 + draw_random_below(20))
			summary_add(pins, items[item], lengths[item], 1);
		for (int i = 0; i < NODE_COUNT; i++)
			reset_node(&nodes[i]);
		for (int step = 0; step < 30; step++)
		{
			Node *node = &nodes[draw_random_below(NODE_COUNT)];

			apply_random_operation(node);
			if (draw_random_below(3)) /* otherwise the next step starts with an unflushed batch */
				check_node(node);
		}
		for (int i = 0; i < NODE_COUNT; i++)
		{
			check_node(&nodes[i]);
			replace_summary(&nodes[i], nullptr);
		}
		summary_free(pins);
	}
}

int
main(void)
{
	make_items();
	RUN_TEST(test_bounds_and_certainty_match_oracle);
	return 0;
}
