/*
 * cms_fuzz.c
 *		Any input must be rejected, or be a sketch that round-trips and is safe to use.
 */
#include "harness.h"
#include "sketch/cms.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Also runs on invalid bytes, because a corrupt stored value is read without validation. */
static void
exercise_cms(const char *bytes, size_t size, bool valid)
{
	const uint64_t hash = size * UINT64_C(0x9E3779B97F4A7C15);
	CmsView view = cms_open_view(bytes, size);
	Cms *cms = cms_create(nullptr, ITEM_NONE, view.header.shape);

	cms_merge_view(cms, &view);
	CHECK(cms_view_estimate_hash(&view, hash) == cms_estimate_hash(cms, hash));
	cms_merge_view(cms, &view);
	if (view.header.kind == ITEM_NONE)
		cms_set_kind(cms, ITEM_TEXT);
	cms_add_hash(cms, hash, 1);
	bytes = cms_encode(cms, nullptr, 0, &size);
	CHECK(!valid || cms_validate(bytes, size) == nullptr);
	view = cms_open_view(bytes, size);
	CHECK(cms_view_estimate_hash(&view, hash) == cms_estimate_hash(cms, hash));
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const bool valid = cms_validate((const char *) data, size) == nullptr;
	jmp_buf jump;

	error_handler = &jump;
	if (setjmp(jump) == 0)
		exercise_cms((const char *) data, size, valid);
	else
		CHECK(!valid || last_error_code == SKETCH_OVERFLOW);
	error_handler = nullptr;
	free_all_allocations();
	return 0;
}
