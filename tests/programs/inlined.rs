// Burns 300 ms under several levels of inlining.
mod shop {
    #[inline(always)]
    fn add(total: &mut u64, amount: u64) {
        unsafe { std::ptr::write_volatile(total, std::ptr::read_volatile(total) ^ amount) }
    }

    #[inline(never)]
    pub fn checkout() {
        let (start, mut total) = (std::time::Instant::now(), 0);
        while start.elapsed().as_millis() < 300 {
            (0..100000).for_each(|amount| add(&mut total, amount));
        }
    }
}

fn main() {
    shop::checkout();
}
