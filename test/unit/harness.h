/*
 * harness.h
 *		An implementation of sketch/platform.h without a server, and shared test utilities.
 */
#ifndef TOPK_HARNESS_H
#define TOPK_HARNESS_H

#include <setjmp.h>

#include "sketch/platform.h"

#define CHECK(condition)                                                                           \
	((condition) ? (void) 0 : report_check_failure(#condition, __FILE__, __LINE__))

/* Runs "statement", which must raise error_code. */
#define CHECK_ERROR(error_code, statement)                                                         \
	do                                                                                             \
	{                                                                                              \
		jmp_buf jump;                                                                              \
		error_handler = &jump;                                                                     \
		if (setjmp(jump) == 0)                                                                     \
		{                                                                                          \
			statement;                                                                             \
			report_check_failure("no error raised", __FILE__, __LINE__);                           \
		}                                                                                          \
		CHECK(last_error_code == (error_code));                                                    \
	} while (0)

/* Runs a test function, which must free all that it allocates, and prints its result. */
#define RUN_TEST(test) run_test(#test, test)

/* The jump target of the next raise_sketch_error(), which fails the test if this is null. */
extern jmp_buf *error_handler;
extern SketchErrorCode last_error_code;

[[noreturn]] extern void report_check_failure(const char *condition, const char *file, int line);
extern void run_test(const char *name, void (*test)(void));

extern size_t get_allocated_bytes(void);
extern void free_all_allocations(void);

extern uint64_t draw_random_word(void);
extern uint32_t draw_random_below(uint32_t limit);

extern int scale_case_count(int cases);

#endif
