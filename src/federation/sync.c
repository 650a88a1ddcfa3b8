/*
 * sync.c
 *		Synchronizing the replicas of a coordinator stream with its nodes.
 *
 * Each function acquires the coordinator's LOCK_REFRESH and pushes its own snapshot.  The
 * "listed_node" that one takes may be stale, and is not modified.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/resowner.h"

#include "federation/replica.h"
#include "federation/sync.h"
#include "federation/transport.h"
#include "refresh/refresh.h"

/* Has the transport update the nodes, and returns the active ones in the current memory context. */
List *
update_node_list(const StreamDefinition *definition)
{
	StreamState state = make_stream_state(definition->id);

	definition = lock_stream_state(definition, &state);
	push_latest_snapshot();
	get_transport(definition)->update_nodes(definition);

	List *nodes = list_active_nodes(definition->id);

	pop_latest_snapshot();
	return nodes;
}

static void
add_node_error_context(void *node_name)
{
	errcontext("node \"%s\"", (char *) node_name);
}

/*
 * Brings a node's replica up to date, and retires a node that has left once it has all its events.
 * If "first_page" is null it is fetched, before LOCK_REFRESH is acquired.  A StreamState that the
 * caller holds is stale afterwards.
 */
void
sync_node(const StreamDefinition *definition, const RemoteNode *listed_node,
		  const SyncReply *first_page)
{
	ErrorContextCallback callback = {error_context_stack, add_node_error_context,
									 get_node_name(listed_node)};
	SyncRequest request = {listed_node->cursor, FIRST_PAGE};
	StreamState state = make_stream_state(definition->id);

	error_context_stack = &callback;
	if (first_page == nullptr)
		first_page = get_transport(definition)->fetch_reply(definition, listed_node, &request);
	definition = lock_stream_state(definition, &state);
	push_latest_snapshot();

	RemoteNode *node = reload_node(listed_node);

	/* Another process may have synchronized or retired the node since it was listed. */
	if (node && !node->is_retired &&
		memcmp(&node->cursor, &request.cursor, sizeof(SyncCursor)) == 0)
	{
		update_replica(definition, &state, node, first_page);
		if (node->left_at != TIME_NEG_INFINITY && node->replica.as_of > node->left_at)
			retire_replica(definition, node);
		if (state.storage.size_delta != 0)
			save_stream_state(&state);
	}
	pop_latest_snapshot();
	error_context_stack = callback.previous;
}

/* Stores a node's error for the views.  Returns whether it differs from the stored one. */
bool
record_node_error(const StreamDefinition *definition, const RemoteNode *listed_node,
				  const ErrorData *error)
{
	StreamState state = make_stream_state(definition->id);
	char *message = error->message;

	/* The cause of a failed connection is in the first line of the detail. */
	if (error->detail && ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_CONNECTION_EXCEPTION)
		message = psprintf("%s: %.*s", message, (int) strcspn(error->detail, "\n"), error->detail);
	(void) lock_stream_state(definition, &state);
	push_latest_snapshot();

	RemoteNode *node = reload_node(listed_node);
	bool is_new =
		node && !node->is_retired &&
		(!node->replica.refresh_error || strcmp(node->replica.refresh_error, message) != 0);

	if (is_new)
	{
		node->replica.refresh_error = message;
		save_node(node);
	}
	pop_latest_snapshot();
	return is_new;
}

/*
 * Runs sync_node() in a subtransaction, for a user's command.  Any error but a cancellation is
 * recorded and reported as a warning.
 */
void
sync_node_or_warn(const StreamDefinition *definition, const RemoteNode *listed_node)
{
	MemoryContext oldcontext = CurrentMemoryContext;
	ResourceOwner oldowner = CurrentResourceOwner;
	ErrorData *volatile error = nullptr;

	BeginInternalSubTransaction(nullptr);
	MemoryContextSwitchTo(oldcontext);
	PG_TRY();
	{
		sync_node(definition, listed_node, nullptr);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(oldcontext);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(oldcontext);
	CurrentResourceOwner = oldowner;

	if (error == nullptr)
		return;
	if (error->sqlerrcode == ERRCODE_QUERY_CANCELED)
		ReThrowError(error);
	record_node_error(definition, listed_node, error);
	ereport(WARNING, errcode(error->sqlerrcode),
			errmsg("stream \"%s\" waits for node \"%s\": %s", definition->name,
				   get_node_name(listed_node), error->message),
			error->hint ? errhint("%s", error->hint) : 0);
}
