/** Burns a second in a method that the JIT compiles. */
public class Checkout {
    static long total;

    static void addMany() {
        for (int amount = 0; amount < 100000; amount++) total = total * 31 + amount;
    }

    public static void main(String[] arguments) {
        for (long end = System.nanoTime() + 1000000000L; System.nanoTime() < end; ) addMany();
    }
}
