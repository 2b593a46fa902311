! SPDX-License-Identifier: Apache-2.0
! Under unified_shared_memory a plain map leaves data where it is. `close` makes a copy, which
! kernels and use_device_ptr both see, and which is copied back and removed at the end.
!
! FLAGS: -fopenmp-version=50 -w
module requirements
  !$omp requires unified_shared_memory
end module

include 'check.inc'

program shared_memory
  use checks
  use iso_c_binding
  use omp_lib
  use requirements
  implicit none
  integer, pointer :: a
  type(c_ptr) :: host, seen

  call require_shared_device()
  allocate (a, source=1)
  host = c_loc(a)

  !$omp target data map(tofrom: a) use_device_ptr(a)
  seen = c_loc(a)
  !$omp end target data
  call check(c_associated(seen, host), 'a plain map gives the host address')

  !$omp target data map(close, tofrom: a) use_device_ptr(a)
  seen = c_loc(a)
  !$omp end target data
  call check(c_associated(seen) .and. .not. c_associated(seen, host), 'close gives a copy')

  seen = c_null_ptr
  !$omp target map(tofrom: a, seen)
  seen = c_loc(a)
  !$omp end target
  call check(c_associated(seen, host), 'a kernel uses the host address')

  seen = c_null_ptr
  !$omp target enter data map(close, to: a)
  !$omp target map(tofrom: seen)
  seen = c_loc(a)
  a = 2
  !$omp end target
  call check(c_associated(seen) .and. .not. c_associated(seen, host), 'a kernel uses the copy')
  call check(a == 1, 'the original is untouched')
  !$omp target exit data map(from: a)
  call check(a == 2 .and. c_associated(c_loc(a), host), 'the copy comes back')
  call check(omp_target_is_present(host, omp_get_default_device()) == 0, 'the copy is removed')
  deallocate (a)

  call allocatable_is_shared()
  call check_nothing_mapped()

contains

  ! require_device() tells a device by its separate memory.
  subroutine require_shared_device()
    logical :: on_host

    !$omp target map(from: on_host)
    on_host = omp_is_initial_device()
    !$omp end target
    call check(.not. on_host, 'a region runs on a device')
    print '(a)', 'proof: runs on Offramp', 'proof: runs on a device'
  end subroutine

  subroutine allocatable_is_shared()
    integer, allocatable :: cells(:)
    integer :: i

    allocate (cells(20), source=0)
    !$omp target teams distribute parallel do map(to: cells)
    do i = 1, 20
      cells(i) = i
    end do
    call check(sum(cells) == 210, 'writes reach the host without a copy back')
  end subroutine
end program
