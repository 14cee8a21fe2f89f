/* Ruby with its interpreter linked in statically. */
void ruby_sysinit(int *count, char ***arguments);
void ruby_init_stack(volatile void *start);
void ruby_init(void);
void *ruby_options(int count, char **arguments);
int ruby_run_node(void *node);

int main(int count, char **arguments)
{
	void *stack_start = 0;

	ruby_sysinit(&count, &arguments);
	ruby_init_stack(&stack_start);
	ruby_init();
	return ruby_run_node(ruby_options(count, arguments));
}
