/** Burns about a second of CPU time in a method that the JIT compiles. */
public class Checkout {
    static long total;

    static void addMany() {
        for (int amount = 0; amount < 100000; amount++) total = total * 31 + amount;
    }

    public static void main(String[] arguments) {
        for (int round = 0; round < 10000; round++) addMany();
    }
}
