//! Device arrays, and running out of room for them.

use qdc_loader::{Arch, Error, Options, args};

use super::kernels::{builder, load_with, module};
use super::stand_in::{DEVICE, driver, on, on_both};
use crate::support::{assert_refused, call};

#[test]
fn an_array_is_zeroed_filled_and_copied_on_the_device() {
    on_both(|arch| {
        let module = module(arch);
        // The last takes several doublings, and a part of one.
        for length in [0, 1, 86, 100_001] {
            let [first, second, neighbour] = [(); 3].map(|()| module.array::<[u8; 3]>(&[length]).unwrap());
            let uploaded = driver().bytes_up;
            first.fill([1u8, 2, 3]).unwrap();
            second.copy_from(&first).unwrap();
            second.copy_from(&second).unwrap();
            assert!(driver().bytes_up - uploaded < 70_000);
            assert_eq!(second.to_vec::<[u8; 3]>().unwrap(), vec![[1, 2, 3]; length]);
            assert_eq!(neighbour.to_vec::<u8>().unwrap(), vec![0; 3 * length]);
        }
    });
}

#[test]
fn arrays_are_shared_on_one_device_and_copied_between_two() {
    on(Arch::Cuda, |arch| {
        let (first, second, cpu) = (module(arch), module(arch), builder().load(1).unwrap());
        let values: Vec<i32> = (0..300_000).map(|n| n % 7).collect();
        let [on_cpu, on_gpu] = [&cpu, &first].map(|module| module.array::<i32>(&[values.len()]).unwrap());
        on_cpu.write(&values).unwrap();
        on_gpu.copy_from(&on_cpu).unwrap();
        for array in [&on_cpu, &on_gpu] {
            let total = call(&second.entry("total").unwrap(), &args![array]).unwrap().get::<i32>(0);
            assert_eq!(total.unwrap(), values.iter().sum());
        }
        assert_refused(call(&cpu.entry("total").unwrap(), &args![&on_gpu]), "belongs to another device");
        assert_refused(on_gpu.copy_from(&cpu.field("counts").unwrap()), "but the source holds i32 in shape [3]");
    });
}

#[test]
fn small_arrays_share_allocations_which_are_given_back() {
    on_both(|arch| {
        let module = module(arch);
        let small: Vec<_> = (0..2000).map(|_| module.array::<u8>(&[10_000]).unwrap()).collect();
        let large = module.array::<u8>(&[20 << 20]).unwrap();
        assert_eq!(driver().memory.len(), 3 + 1);
        drop((small, large));
        assert_eq!(driver().memory.len(), 2, "one holds the field, and one is spare");
    });
}

#[test]
fn running_out_of_memory_is_an_error_that_leaves_the_device_usable() {
    on_both(|arch| {
        let module = module(arch);
        assert!(matches!(module.array::<i32>(&[1 << 28]), Err(Error::OutOfMemory(_))));
        assert_refused(module.array::<i32>(&[1 << 28]), "cannot allocate 1073741824 bytes for the array: ");
        let total = module.entry("total").unwrap();
        assert_refused(call(&total, &args![&vec![0i32; 1 << 24]]), "for a copy of argument `x`");
        assert_eq!(call(&total, &args![&[1, 2]]).unwrap().get::<i32>(0).unwrap(), 3);

        drop((module, total));
        driver().free_bytes = 0;
        assert_refused(load_with(&Options::new().arch(arch)), "cannot allocate 12 bytes for field `counts`");
    });
}

#[test]
fn an_array_that_no_kernel_could_take_is_refused() {
    let cpu = builder().load(1).unwrap();
    assert_refused(cpu.array::<u8>(&[1 << 31]), "cannot have shape [2147483648]");
    assert_refused(cpu.array::<f64>(&[1 << 30; 3]), "cannot have shape");
    assert_refused(cpu.array::<[f32; 0]>(&[1]), "cannot have shape");
}

#[test]
fn an_event_tells_when_lent_memory_is_free() {
    on_both(|arch| {
        driver().devices.push(DEVICE);
        let module = load_with(&Options::new().arch(arch).device(1)).unwrap();
        let (stream, [lent, own]) = (module.stream().unwrap(), [(); 2].map(|()| module.array::<u8>(&[3]).unwrap()));
        assert_eq!((module.device_index(), driver().streams_used.clone()), (1, [stream.handle().addr()].into()));
        lent.write(&[1u8, 2, 3]).unwrap();
        for source in [&lent, &own] {
            // SAFETY: both arrays outlive the wait below.
            unsafe { own.copy_from_device_address(source.device_address().unwrap()) }.unwrap();
        }
        let event = stream.record().unwrap();
        assert!(!event.is_reached());
        stream.sync().unwrap();
        assert!(event.is_reached());
        assert_eq!(own.to_vec::<u8>().unwrap(), [1, 2, 3]);
        assert_refused(own.host_address(), "has no host address");
    });
    assert!(builder().load(1).unwrap().stream().is_none());
}

#[test]
fn only_an_array_whose_address_was_given_out_waits_for_other_streams() {
    on_both(|arch| {
        let module = module(arch);
        let [private, shared] = [(); 2].map(|()| module.array::<u8>(&[3]).unwrap());
        // SAFETY: the copy is queued before `shared` is freed, on the same stream.
        unsafe { private.copy_from_device_address(shared.device_address().unwrap()) }.unwrap();
        drop(private);
        assert_eq!(driver().device_waits, 0);
        drop(shared);
        assert_eq!(driver().device_waits, 1);
    });
}
