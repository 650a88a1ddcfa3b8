/*
 * type_io.h
 *		Text and binary input and output, shared by topk_summary and cms.
 */
#ifndef TOPK_TYPE_IO_H
#define TOPK_TYPE_IO_H

#include "fmgr.h"

typedef struct TypeIoMethods
{
	const char *name;

	/* Returns whether a stored value contains non-ASCII text.  Null if the type stores no text. */
	bool (*needs_encoding)(const char *bytes, size_t size);

	/*
	 * Validates bytes whose text is in "encoding", and returns the value to store in
	 * CurrentMemoryContext, or nullptr with an error detail in *problem.
	 */
	struct varlena *(*import)(const char *bytes, size_t size, int encoding, const char **problem);
} TypeIoMethods;

extern Datum parse_sketch_text(FunctionCallInfo fcinfo, const TypeIoMethods *type);
extern Datum format_sketch_text(FunctionCallInfo fcinfo, const TypeIoMethods *type);
extern Datum receive_sketch_binary(FunctionCallInfo fcinfo, const TypeIoMethods *type);
extern Datum send_sketch_binary(FunctionCallInfo fcinfo, const TypeIoMethods *type);

/* Defines the SQL-callable functions name_in, name_out, name_recv and name_send. */
#define DEFINE_IO_FUNCTION(name, suffix, function, type)                                           \
	PG_FUNCTION_INFO_V1(name##_##suffix);                                                          \
	Datum name##_##suffix(PG_FUNCTION_ARGS)                                                        \
	{                                                                                              \
		return function(fcinfo, &(type));                                                          \
	}
#define DEFINE_IO_FUNCTIONS(name, type)                                                            \
	DEFINE_IO_FUNCTION(name, in, parse_sketch_text, type)                                          \
	DEFINE_IO_FUNCTION(name, out, format_sketch_text, type)                                        \
	DEFINE_IO_FUNCTION(name, recv, receive_sketch_binary, type)                                    \
	DEFINE_IO_FUNCTION(name, send, send_sketch_binary, type)                                       \
	extern int no_such_variable

extern struct varlena *copy_to_varlena(const char *bytes, size_t size);

extern struct varlena *finish_varlena(char *bytes, size_t size);

#endif
