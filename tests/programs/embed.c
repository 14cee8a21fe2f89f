/* Python with its interpreter in a shared library, under a name that gives nothing away. */
int Py_BytesMain(int count, char **arguments);

extern char PyCode_Type[];

int main(int count, char **arguments)
{
	/* Referring to the variable gives this executable the copy that everyone then uses. */
	__asm__ volatile("" : : "r"(PyCode_Type));
	return Py_BytesMain(count, arguments);
}
