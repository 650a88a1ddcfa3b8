/*
 * view_spelling.c
 *		Matching a view's conditions on item and value by meaning.
 *
 * For value = '1.50', the scan reads the slice 1.5 of a numeric dimension and
 * returns its rows with the value '1.50'.  Every row thus satisfies the condition
 * as text.  The planner relies on that: it substitutes the constant for the
 * column in joins, and drops the column from sort and grouping keys.
 */
#include "postgres.h"

#include "definition/value_types.h"
#include "definition/privileges.h"
#include "common/compat.h"
#include "query/views/view_filter.h"
#include "query/views/view_spelling.h"

static int
compare_aliases(const ListCell *a, const ListCell *b)
{
	return compare_bytes(((ValueAlias *) lfirst(a))->canonical,
						 ((ValueAlias *) lfirst(b))->canonical);
}

/* Orders equal canonical texts by spelling, so that the choice among them is deterministic. */
static int
compare_aliases_and_spellings(const ListCell *a, const ListCell *b)
{
	int order = compare_aliases(a, b);

	return order ?
			   order :
			   strcmp(((ValueAlias *) lfirst(a))->spelling, ((ValueAlias *) lfirst(b))->spelling);
}

static int
compare_string_to_cell(const void *string, const void *cell)
{
	return strcmp(string, lfirst((const ListCell *) cell));
}

/* "spellings" is sorted.  "dimension" is nullptr for items. */
static List *
append_aliases(List *aliases, TypeTree *parser, const List *spellings, const char *dimension)
{
	if (parser == nullptr)
		return aliases;
	foreach_ptr(char, spelling, spellings)
	{
		Bytes canonical;

		if (!try_canonicalize_input(parser, get_string_bytes(spelling), &canonical))
			continue;

		/* A canonical text that the condition lists needs no alias. */
		char *text = pnstrdup(canonical.data, canonical.length);

		if (bsearch(text, list_head(spellings), list_length(spellings), sizeof(ListCell),
					compare_string_to_cell))
			continue;

		ValueAlias *alias = palloc_object(ValueAlias);

		*alias = (ValueAlias){
			dimension ? make_slice_key(dimension, canonical) : get_string_bytes(text), spelling};
		aliases = lappend(aliases, alias);
	}
	return aliases;
}

static List *
sort_and_deduplicate(List *aliases)
{
	List *distinct = NIL;

	list_sort(aliases, compare_aliases_and_spellings);
	foreach_ptr(ValueAlias, alias, aliases)
		if (distinct == NIL ||
			!are_bytes_equal(((ValueAlias *) llast(distinct))->canonical, alias->canonical))
			distinct = lappend(distinct, alias);
	return distinct;
}

/*
 * Returns a list of StreamAliases for the items and values that "filter" allows,
 * in the streams that it allows and the user may see.  A spelling that is invalid
 * for a type gets no alias there.  Needs an active snapshot.  Allocates in the
 * current memory context.
 */
List *
resolve_aliases(const ViewFilter *filter)
{
	const List *items = filter->allowed_values[FILTER_ITEM];
	const List *values = filter->allowed_values[FILTER_VALUE];
	List *all_aliases = NIL;

	if (items == NIL && values == NIL)
		return NIL;

	foreach_ptr(StreamDefinition, definition, list_filtered_streams(filter))
	{
		if (!may_see_stream(definition))
			continue;

		StreamAliases *aliases = palloc0_object(StreamAliases);

		if (items != NIL)
			aliases->items = append_aliases(NIL, create_item_parser(definition), items, nullptr);
		for (int i = 0; values != NIL && i < definition->dimension_count; i++)
		{
			const char *name = definition->dimensions[i].name;

			if (is_value_allowed(filter, FILTER_DIMENSION, name))
				aliases->slices = append_aliases(
					aliases->slices, create_dimension_parser(definition, name), values, name);
		}
		aliases->stream_id = definition->id;
		aliases->items = sort_and_deduplicate(aliases->items);
		aliases->slices = sort_and_deduplicate(aliases->slices);
		all_aliases = lappend(all_aliases, aliases);
	}
	return all_aliases;
}

/* Returns the stream's entry in the result of resolve_aliases(), or an empty one. */
StreamAliases
get_stream_aliases(const List *all_aliases, int64 stream_id)
{
	foreach_ptr(StreamAliases, aliases, all_aliases)
		if (aliases->stream_id == stream_id)
			return *aliases;
	return (StreamAliases){};
}

static int
compare_alias_cells(const void *a, const void *b)
{
	return compare_aliases(a, b);
}

/* Returns the query's spelling of a canonical item or slice key, or nullptr if it has none. */
const char *
find_alias_spelling(const List *aliases, Bytes canonical)
{
	if (aliases == NIL)
		return nullptr;

	ListCell key = {.ptr_value = &(ValueAlias){.canonical = canonical}};
	const ListCell *cell = bsearch(&key, list_head(aliases), list_length(aliases), sizeof(ListCell),
								   compare_alias_cells);

	return cell ? ((ValueAlias *) lfirst(cell))->spelling : nullptr;
}

/* Returns the query's spelling of a window, or its own name. */
const char *
get_window_spelling(const ViewFilter *filter, const StreamDefinition *definition, int index)
{
	const char *name = definition->windows[index].name;
	const char *alias = nullptr;

	foreach_ptr(char, spelling, filter->window_spellings)
	{
		if (strcmp(spelling, name) == 0)
			return name;
		if (alias == nullptr && find_window(definition, spelling) == index)
			alias = spelling;
	}
	return alias ? alias : name;
}
