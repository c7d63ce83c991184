fn main() {
    qdc_build::compile("src/mpm.qd.py");
}
