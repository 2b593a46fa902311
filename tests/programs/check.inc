! SPDX-License-Identifier: Apache-2.0
! The Fortran counterpart of check.h. Include it above the program, then `use checks`.
module checks
  use iso_c_binding
  use iso_fortran_env, only: error_unit, output_unit
  use omp_lib
  implicit none
  private
  public :: check, require_device, check_nothing_mapped

  type, bind(c) :: usage_record
    integer(c_int64_t) :: mappings, permanent, dormant, device_bytes
  end type

  interface
    integer(c_int) function offramp_usage(device, usage) bind(c)
      import
      integer(c_int), value :: device
      type(usage_record), intent(out) :: usage
    end function
  end interface

contains

  subroutine check(condition, what)
    logical, intent(in) :: condition
    character(*), intent(in) :: what

    if (condition) return
    write (error_unit, '(2a)') 'check failed: ', what
    error stop 97
  end subroutine

  ! A write to data mapped `to` stays on a device, and only Offramp has offramp_usage().
  subroutine require_device()
    type(usage_record) :: usage
    integer :: cell(1), seen(1)

    cell = 1
    seen = 0
    !$omp target map(to: cell) map(from: seen)
    cell(1) = cell(1) + 1
    seen(1) = cell(1)
    !$omp end target
    call check(cell(1) == 1 .and. seen(1) == 2, 'a region runs on a device')
    call check(offramp_usage(omp_get_default_device(), usage) == 0, 'Offramp has the device')
    write (output_unit, '(a)') 'proof: runs on Offramp', 'proof: runs on a device'
    flush (output_unit)
  end subroutine

  subroutine check_nothing_mapped()
    type(usage_record) :: usage
    integer :: device

    do device = 0, omp_get_num_devices() - 1
      call check(offramp_usage(device, usage) == 0, 'Offramp has the device')
      call check(usage%mappings == 0, 'nothing stays mapped')
    end do
  end subroutine
end module
