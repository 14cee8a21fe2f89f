/* The names that people read, from symbols and from the methods that templates are compiled to. */
#include "unit.h"

#include "recording/recording.h"

static const struct frame *add(struct recording *recording, struct frame frame)
{
	return recording_frame(recording, recording_add_frame(recording, &frame));
}

static void assert_plain_names(const char *const (*pairs)[2], size_t count)
{
	g_autoptr(Recording) recording = recording_new();

	for (size_t index = 0; index < count; index++) {
		const struct frame *frame = add(recording, (struct frame){ pairs[index][0] });

		assert_string_equal(frame->name, pairs[index][0]);
		assert_string_equal(frame->plain_name, pairs[index][1] ?: pairs[index][0]);
	}
}

static void compilers_suffixes_are_dropped(void **state)
{
	static const char *const pairs[][2] = {
		{ "list_sort.lto_priv.0", "list_sort" },
		{ "parse.constprop.0.isra.12.cold", "parse" },
		{ "parse.part.3", "parse" },
		{ "parse.cold.1", "parse" },
		{ "parse.llvm.1234567890123", "parse" },
		{ "shop::total(int) [clone .isra.0] [clone .cold]", "shop::total(int)" },
		{ "main.part" },
		{ "main.init.0" },
		{ "net/http.(*conn).cold" },
		{ "example.com/cache.cold" },
		{ ".cold" },
		{ "sha256" },
	};

	assert_plain_names(pairs, G_N_ELEMENTS(pairs));
}

static void cython_symbols_are_demangled(void **state)
{
	static const char *const pairs[][2] = {
		{ "__pyx_pw_2cy_1crunch", "cy.crunch" },
		{ "__pyx_pf_2cy_crunch.isra.0", "cy.crunch" },
		{ "__pyx_pw_2cy_3get_value", "cy.get_value" },
		{ "__pyx_pf_2cy_4load_data", "cy.load_data" },
		{ "__pyx_pw_2cy_4Cart_3total(_object*, _object*)", "cy.Cart.total" },
		{ "__pyx_pf_2cy_4Cart_total", "cy.Cart.total" },
		{ "__pyx_pf_2cy_4cart___init__", "cy.cart.__init__" },
		{ "__pyx_pw_2cy_4Cart_5price_1__get__", "cy.Cart.price.__get__" },
		{ "__pyx_f_6pandas_5_libs_3lib_map_infer", "pandas._libs.lib.map_infer" },
		{ "__pyx_fuse_0_1__pyx_pw_2cy_11rank", "cy.rank" },
		{ "__pyx_gb_2cy_4rows_2generator", "cy.rows.generator" },
		{ "__pyx_pw_99999999999999999999cy_1crunch" },
		{ "__pyx_pw_2cy_" },
		{ "__pyx_memoryview_new" },
	};

	assert_plain_names(pairs, G_N_ELEMENTS(pairs));
}

static void templates_are_named_by_their_files(void **state)
{
	static const struct {
		const char *language, *name, *file, *corrected;
		uint32_t line;
	} rows[] = {
		{ "ruby", "_app_views_posts_index_html_erb__4232839685693881901_10160",
		  "app/views/posts/index.html.erb", "posts/index.html.erb", 7 },
		{ "ruby", "block (2 levels) in _app_views_a__row_html_erb___423283968569388190_80",
		  "/srv/app/views/a/_row.html.erb", "block (2 levels) in a/_row.html.erb", 7 },
		{ "ruby", "block in Tilt::CompiledTemplates#__tilt_1240", "mail/body.erb",
		  "block in body.erb", 7 },
		{ "ruby", "_page_html_erb___4232839685693881901_80", NULL, "_page_html_erb", 7 },
		{ "ruby", "Migration#_step__2_3", "db/steps.rb", "Migration#_step__2_3", 7 },
		{ "ruby", "_1", "a.rb", "_1", 7 },
		{ "python", "root", "app/templates/shop/cart.html", "shop/cart.html", 0 },
		{ "python", "block_body", "base.j2", "block body in base.j2", 0 },
		{ "python", "root.<locals>.macro", "<template>", "macro in <template>", 0 },
		{ "python", "root", "views.py", "root", 7 },
		{ "python", "<module>", "page.tpl", "<module>", 7 },
	};
	g_autoptr(Recording) recording = recording_new();

	for (size_t index = 0; index < G_N_ELEMENTS(rows); index++) {
		const struct frame *frame =
			add(recording,
			    (struct frame){ .name = rows[index].name,
					    .file = rows[index].file,
					    .language = language_by_name(rows[index].language),
					    .line = 7,
					    .kind = FRAME_SCRIPT });

		assert_string_equal(frame->name, rows[index].corrected);
		assert_int_equal(frame->line, rows[index].line);
		/* A recording that is saved and read goes through the same correction again. */
		assert_ptr_equal(add(recording, *frame), frame);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(compilers_suffixes_are_dropped),
					    cmocka_unit_test(cython_symbols_are_demangled),
					    cmocka_unit_test(templates_are_named_by_their_files) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
