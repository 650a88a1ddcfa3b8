/*
 * node_invalidations.c
 *		Carrying the invalid ranges of nodes to their coordinator.
 *
 * A reply has all of the node's, and they replace those that are logged under its replica's id.  A
 * merge of the replicas copies them to the coordinator's log, whose readers then widen their
 * bounds.
 */
#include "postgres.h"

#include "common/compat.h"
#include "definition/definition_codec.h"
#include "federation/node_invalidations.h"
#include "federation/origins.h"
#include "maintenance/redefinition.h"
#include "storage/invalidation_log.h"

/* The logged_at of a row that is a copy of a node's. */
constexpr TimestampTz COPIED = TIME_NEG_INFINITY;

/* A coordinator repairs nothing, so it needs only the kinds that readers use. */
static List *
list_exported_invalidations(int64 stream_id)
{
	return list_concat(list_invalid_ranges(stream_id),
					   list_invalidations(stream_id, INVALIDATION_NEGATIVE_WEIGHTS,
										  INVALIDATION_NEGATIVE_WEIGHTS));
}

static Bytes
encode_list(const List *invalidations)
{
	StringInfo buffer = makeStringInfo();

	foreach_ptr(Invalidation, invalidation, invalidations)
	{
		write_unsigned(buffer, invalidation->kind);
		write_signed(buffer, invalidation->range.start);
		write_signed(buffer, invalidation->range.end);
		write_signed(buffer, invalidation->magnitude);
	}
	return get_buffer_bytes(buffer);
}

/* Returns the stream's invalid ranges in the active snapshot, in the current memory context. */
Bytes
encode_invalidations(int64 stream_id)
{
	return encode_list(list_exported_invalidations(stream_id));
}

/*
 * Replaces the copied rows of a stream or a replica by the untrusted "encoded".  Returns whether
 * they differed.  Needs the coordinator's LOCK_REFRESH and an active snapshot.
 */
bool
store_invalidations(int64 stream_id, Bytes encoded)
{
	ByteReader reader = make_byte_reader(encoded);
	List *copies = NIL;

	foreach_ptr(Invalidation, invalidation, list_exported_invalidations(stream_id))
		if (invalidation->logged_at == COPIED)
			copies = lappend(copies, invalidation);
	if (are_bytes_equal(encode_list(copies), encoded))
		return false;

	foreach_ptr(Invalidation, invalidation, copies)
		delete_invalidation(stream_id, invalidation);
	while (has_remaining_bytes(&reader))
	{
		uint64 kind = read_unsigned(&reader);
		Invalidation copy = {.kind = (InvalidationKind) kind, .logged_at = COPIED};

		copy.range.start = read_signed(&reader);
		copy.range.end = read_signed(&reader);
		copy.magnitude = read_signed(&reader);
		check_well_formed(kind >= INVALIDATION_STALE && kind <= INVALIDATION_NEGATIVE_WEIGHTS &&
						  kind != INVALIDATION_RETRACTED && copy.magnitude >= 0);
		insert_invalidation(stream_id, &copy);
	}
	make_writes_visible();
	return true;
}

static List *
append_invalidation(List *list, InvalidationKind kind, TimeRange range, int64 magnitude)
{
	Invalidation *invalidation = palloc_object(Invalidation);

	*invalidation = (Invalidation){.kind = kind, .range = range, .magnitude = magnitude};
	return lappend(list, invalidation);
}

/*
 * Returns the ranges that "node" cannot report.  Version 1.0.0 logs no negative weights, and a
 * retired node does not follow the definition of "model", an active node or null.
 */
static List *
list_implied_invalidations(const RemoteNode *node, const RemoteNode *model)
{
	List *implied = NIL;

	if (node->encoded_definition.length == 0)
		return NIL;

	const StreamDefinition *definition = decode_node_definition(node->encoded_definition);
	TimeRange history = {TIME_NEG_INFINITY, node->replica.end_time};

	if (definition->item_descriptor == nullptr && definition->expressions[EXPRESSION_WEIGHT])
		implied = append_invalidation(NIL, INVALIDATION_NEGATIVE_WEIGHTS, ALL_TIME, UNKNOWN_ERROR);
	if (!node->is_retired || model == nullptr)
		return implied;
	foreach_ptr(
		char, name,
		list_redefined_counts(definition, decode_node_definition(model->encoded_definition)))
		implied = append_invalidation(
			implied, name ? INVALIDATION_STALE : INVALIDATION_MISMATCH, history,
			name ? get_dimension_magnitude(get_string_bytes(name)) : UNKNOWN_ERROR);
	return implied;
}

static int
compare_invalidations(const ListCell *left, const ListCell *right)
{
	const Invalidation *a = lfirst(left);
	const Invalidation *b = lfirst(right);

	if (a->kind != b->kind)
		return a->kind < b->kind ? -1 : 1;
	if (a->range.start != b->range.start)
		return a->range.start < b->range.start ? -1 : 1;
	return (a->id > b->id) - (a->id < b->id);
}

/*
 * Gives a coordinator the invalid ranges of "nodes", and returns whether they have changed.  Needs
 * its LOCK_REFRESH and a snapshot.
 */
bool
merge_node_invalidations(int64 stream_id, const List *nodes)
{
	List *all = NIL;
	const RemoteNode *model = nullptr;

	foreach_ptr(RemoteNode, node, nodes)
		if (!node->is_retired && node->encoded_definition.length > 0)
			model = node;
	foreach_ptr(RemoteNode, node, nodes)
		if (node->lineage != 0)
		{
			all = list_concat(all, list_exported_invalidations(get_node_id(node)));
			all = list_concat(all, list_implied_invalidations(node, model));
		}

	/* In the order of the log, so that an unchanged list is not written again. */
	list_sort(all, compare_invalidations);
	return store_invalidations(stream_id, encode_list(all));
}
