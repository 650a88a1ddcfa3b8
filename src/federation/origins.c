/*
 * origins.c
 *		Making sure that no event reaches a coordinator through two of its nodes.
 *
 * A node's origins are the lineages of all streams in its sum, at any depth, and the scopes of
 * their event ids.  The origins of a coordinator's nodes must be disjoint.
 *
 * Each node deduplicates only its own ids, so two nodes must be unable to have the same one.  An
 * event_id that is a row with a text constant as its first field has that constant as its scope.
 * All other ids share the empty scope.
 *
 * Results are allocated in the current memory context.
 */
#include "postgres.h"

#include "common/compat.h"
#include "definition/definition_codec.h"
#include "federation/origins.h"
#include "federation/transport.h"
#include "sketch/hash.h"

/* These numbers are stored and sent. */
typedef enum OriginKind : uint8
{
	ORIGIN_LINEAGE,
	ORIGIN_ID_SCOPE
} OriginKind;

/* A set of origins is encoded as a sequence of kinds and values. */
typedef struct Origin
{
	uint64 kind;
	int64 value;
} Origin;

/* How the server deparses the start of a row whose first field is a string. */
constexpr char SCOPE_PREFIX[] = "ROW('";

static void
write_origin(StringInfo buffer, OriginKind kind, int64 value)
{
	write_unsigned(buffer, kind);
	write_signed(buffer, value);
}

/* Advances to the next origin of "kind", and returns false at the end. */
static bool
read_origin(ByteReader *reader, OriginKind kind, Origin *origin)
{
	while (has_remaining_bytes(reader))
	{
		origin->kind = read_unsigned(reader);
		origin->value = read_signed(reader);
		if (origin->kind == kind)
			return true;
	}
	return false;
}

static bool
contains_origin(Bytes origins, Origin expected)
{
	ByteReader reader = make_byte_reader(origins);

	for (Origin origin; read_origin(&reader, (OriginKind) expected.kind, &origin);)
		if (origin.value == expected.value)
			return true;
	return false;
}

/* Returns how many origins of "kind" in "origins" are in "other", or are not. */
static int
count_origins(Bytes origins, OriginKind kind, Bytes other, bool is_in_other)
{
	ByteReader reader = make_byte_reader(origins);
	int count = 0;

	CHECK_FOR_INTERRUPTS();
	for (Origin origin; read_origin(&reader, kind, &origin);)
		count += contains_origin(other, origin) == is_in_other;
	return count;
}

/* Returns the scope within the deparsed "event_id", without its quotes; null data if it has none.
 */
static Bytes
find_id_scope(const char *event_id)
{
	if (event_id == nullptr || strncmp(event_id, SCOPE_PREFIX, strlen(SCOPE_PREFIX)) != 0)
		return (Bytes){};

	const char *start = event_id + strlen(SCOPE_PREFIX);
	const char *end = strchr(start, '\'');

	while (end && end[1] == '\'')
		end = strchr(end + 2, '\'');
	if (end && (strncmp(end, "', ", strlen("', ")) == 0 ||
				strncmp(end, "'::text, ", strlen("'::text, ")) == 0))
		return (Bytes){start, end - start};
	return (Bytes){};
}

/* As decode_definition(), with * as the scope of event_id, in which a coordinator's nodes differ.
 */
StreamDefinition *
decode_node_definition(Bytes encoded)
{
	StreamDefinition *definition = decode_definition(encoded);
	Bytes scope = find_id_scope(definition->expressions[EXPRESSION_ID]);

	if (scope.data)
		definition->expressions[EXPRESSION_ID] =
			psprintf("%s*'%s", SCOPE_PREFIX, strchr(scope.data + scope.length, ','));
	return definition;
}

/* Returns the node's origins, which for one that last replied to version 1.0.0 are not stored. */
static Bytes
get_node_origins(const RemoteNode *node)
{
	StringInfo origins = makeStringInfo();

	write_bytes(origins, node->origins);
	if (origins->len == 0 && node->lineage != 0)
		write_origin(origins, ORIGIN_LINEAGE, node->lineage);
	return get_buffer_bytes(origins);
}

/* Returns the origins of all nodes that the stream sums, for its reply.  Needs a snapshot. */
Bytes
encode_nested_origins(const StreamDefinition *definition)
{
	StringInfo origins = makeStringInfo();

	foreach_ptr(RemoteNode, node, list_nodes(definition->id))
		write_bytes(origins, get_node_origins(node));
	return get_buffer_bytes(origins);
}

static Bytes
build_reply_origins(const StreamDefinition *definition, const SyncReply *reply)
{
	StringInfo origins = makeStringInfo();

	write_origin(origins, ORIGIN_LINEAGE, reply->header.lineage);
	write_bytes(origins, reply->nested_origins);

	/* The nodes of a distributed stream get disjoint ids by its distribution column. */
	if (definition->expressions[EXPRESSION_ID] &&
		get_transport(definition)->has_independent_nodes &&
		count_origins(reply->nested_origins, ORIGIN_ID_SCOPE, EMPTY_BYTES, false) == 0)
	{
		Bytes scope =
			find_id_scope(decode_definition(reply->definition)->expressions[EXPRESSION_ID]);

		write_origin(origins, ORIGIN_ID_SCOPE,
					 scope.data ? (int64) hash_item(scope.data, scope.length) : 0);
	}
	return get_buffer_bytes(origins);
}

[[noreturn]] static void
report_shared_stream(const StreamDefinition *definition, const RemoteNode *other, int64 lineage)
{
	char *name = get_node_name(other);

	ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
			other->lineage == lineage ?
				errmsg("its stream is that of node \"%s\", or a copy of it", name) :
				errmsg("it and node \"%s\" both include one stream, or copies of it", name),
			errdetail("Their events would be counted twice."),
			errhint("%s", other->lineage == lineage && !other->is_retired ?
							  get_transport(definition)->duplicate_stream_hint :
							  "Reach each stream by one path. To remove a node and its history, "
							  "call topk_retire() with keep_history => false."));
}

/*
 * Sets the lineage and the origins of "node" from its "reply", or raises an error if they overlap
 * another node's.  Returns the retired RemoteNodes whose whole history the node includes, which
 * the caller must discard.  Needs an active snapshot.
 */
List *
set_node_origins(const StreamDefinition *definition, RemoteNode *node, const SyncReply *reply)
{
	Bytes origins = build_reply_origins(definition, reply);
	List *included_nodes = NIL;

	if (are_bytes_equal(origins, node->origins) && node->lineage != 0)
		return NIL;
	if (contains_origin(origins, (Origin){ORIGIN_LINEAGE, definition->id}))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
			errmsg(
				"its stream is this coordinator stream, a copy of it, or a sum that includes it"),
			errhint("A coordinator sums the streams of other databases."));

	/* Version 1.0.0 accepted nodes with one scope.  They stay, and describe_shared_ids() says so.
	 */
	bool checks_scopes =
		node->lineage == 0 || (node->origins.length > 0 &&
							   count_origins(origins, ORIGIN_ID_SCOPE, node->origins, false) > 0);

	foreach_ptr(RemoteNode, other, list_nodes(definition->id))
	{
		Bytes other_origins = get_node_origins(other);

		if (get_node_id(other) == get_node_id(node) || other->lineage == 0)
			continue;
		if (other->is_retired && contains_origin(origins, (Origin){ORIGIN_LINEAGE, other->lineage}))
			included_nodes = lappend(included_nodes, other);
		else if (count_origins(origins, ORIGIN_LINEAGE, other_origins, true) > 0)
			report_shared_stream(definition, other, reply->header.lineage);
		else if (checks_scopes && count_origins(origins, ORIGIN_ID_SCOPE, other_origins, true) > 0)
			ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
					errmsg("it and node \"%s\" may have the same event_id", get_node_name(other)),
					errdetail("Each node knows only its own ids, so such an id would count twice."),
					errhint("If each id goes to one node, begin event_id with a different constant "
							"on each, as in event_id => $$('eu', id)$$."));
	}
	node->lineage = reply->header.lineage;
	node->origins = origins;
	return included_nodes;
}

/* Returns a sentence on two of "nodes" that may have the same event id, or null if none may. */
const char *
describe_shared_ids(const List *nodes)
{
	foreach_ptr(RemoteNode, node, nodes)
		foreach_ptr(RemoteNode, other, nodes)
			if (foreach_current_index(node) < foreach_current_index(other) && node->lineage != 0 &&
				other->lineage != 0 &&
				count_origins(node->origins, ORIGIN_ID_SCOPE, other->origins, true) > 0)
				return psprintf("Nodes \"%s\" and \"%s\" do not deduplicate each other's event "
								"ids. Send each id to one node.",
								get_node_name(node), get_node_name(other));
	return nullptr;
}
