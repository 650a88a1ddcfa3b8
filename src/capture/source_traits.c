/*
 * source_traits.c
 *		Where a stream's rows come from, and whether they can be read again.
 */
#include "postgres.h"

#include "catalog/pg_subscription.h"
#include "replication/logicalworker.h"
#include "replication/worker_internal.h"

#include "capture/sink_am.h"
#include "capture/source_traits.h"

/* Citus names the subscriptions of its shard moves and splits with this prefix. */
constexpr char SHARD_SUBSCRIPTION_PREFIX[] = "citus_shard_";

/* Returns whether the source stores the stream's events with their times.  Takes no lock. */
bool
can_reread_source(const StreamDefinition *definition)
{
	return !get_stream_traits(definition)->reconcile_obstacle &&
		   OidIsValid(definition->source_id) && definition->expressions[EXPRESSION_TIME] &&
		   !has_sink_table(definition->source_id);
}

/* Returns whether this process replicates a moving shard, whose rows another node has counted. */
bool
is_copying_shard(void)
{
	return IsLogicalWorker() && MySubscription &&
		   strncmp(MySubscription->name, SHARD_SUBSCRIPTION_PREFIX,
				   strlen(SHARD_SUBSCRIPTION_PREFIX)) == 0;
}
