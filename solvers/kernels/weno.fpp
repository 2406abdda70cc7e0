#:include 'macros.fpp'
#:include 'physics.fpp'

!> WENO reconstruction of order 2*reach - 1 (Jiang and Shu 1996), with the weights of Henrick et al. (2005),
!> Borges et al. (2008) or Fu et al. (2016), and the bounds of Suresh and Huynh (1997).
!> Everything works on `jump`, the differences between neighbouring cells from upwind to downwind, and gives the
!> rise from the middle cell's mean to its downwind edge: a constant state then stays exactly constant.
!> A stencil's `gain` is twice its rise, which leaves one halving for the end.
module weno
    use switches
    implicit none

    integer, parameter :: reach = ${getvar('REACH', 3)}$  ! a face reads this many cells on each side
    integer, parameter :: plain_weights = 0, mapped_weights = 1, z_weights = 2, teno_weights = 3
    integer, parameter :: weights = ${getvar('WEIGHTS', 0)}$
    logical, parameter :: monotonicity_preserving = ${flag('MONOTONICITY_PRESERVING')}$
    logical, parameter :: tabulated_weno = ${flag('TABULATED_WENO')}$

    integer, parameter :: num_jumps = max(2*reach - 2, 1)
    logical, parameter :: teno7 = reach == 4 .and. weights == teno_weights
    integer, parameter :: num_stencils = merge(5, reach, teno7)

    ! A stretched grid has a table. For each stencil: its linear weight, the rise as a linear form in its jumps,
    ! and reach - 1 more forms whose squares add up to its smoothness indicator.
    integer, parameter :: per_stencil = 1 + reach*(reach - 1)
    integer, parameter :: num_coefficients = merge(reach*per_stencil, 1, tabulated_weno)

    ! Entries of `tuning`.
    integer, parameter :: smoothness_floor = 1, z_power = 2, teno_cutoff = 3, slope_threshold = 4

contains

    !> A stencil of three cells with jumps a and b; `place` is the middle cell's position in it, from upwind.
    !> Its mirror image goes through the same operations, so a compiler can share them between a cell's two edges.
    pure subroutine parabola(a, b, place, eps, gain, beta)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in) :: a, b, eps
        integer, intent(in) :: place
        real(wp), intent(out) :: gain, beta
        real(wp) :: slope, bend

        bend = merge(a - b, b - a, place == 1)
        slope = merge(0.5_wp*(a + b), merge(a, b, place == 1) + 0.5_wp*bend, place == 2)
        gain = slope + merge(-1.0_wp, 1.0_wp, place == 1)/6.0_wp*bend
        beta = slope**2 + ((13.0_wp/12.0_wp)*bend**2 + eps)
    end subroutine parabola

    !> The same for four cells.
    pure subroutine cubic(a, b, c, place, eps, gain, beta)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in) :: a, b, c, eps
        integer, intent(in) :: place
        real(wp), intent(out) :: gain, beta
        real(wp) :: near, far, slope, bend, twist

        near = merge(a, c, place <= 2)
        far = merge(c, a, place <= 2)
        twist = (near + far) - 2.0_wp*b
        if (place == 1 .or. place == 4) then
            slope = 11.0_wp*near - 7.0_wp*b + 2.0_wp*far
            bend = near - b + twist
        else
            slope = 2.0_wp*near + 5.0_wp*b - far
            bend = near - b
        end if
        gain = (slope + merge(-bend, bend, place <= 2))*(1.0_wp/6.0_wp)
        beta = (1.0_wp/36.0_wp)*slope**2 + (13.0_wp/12.0_wp)*bend**2 + ((781.0_wp/720.0_wp)*twist**2 + eps)
    end subroutine cubic

    !> Each stencil's gain, smoothness indicator plus `eps`, and linear weight on a uniform grid, from upwind to downwind.
    pure subroutine uniform_stencils(jump, eps, gain, beta, linear)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in) :: jump(num_jumps), eps
        real(wp), intent(out) :: gain(num_stencils), beta(num_stencils), linear(num_stencils)
        integer :: s

        do s = 1, num_stencils
            if (reach == 2) then
                gain(s) = jump(s)
                beta(s) = jump(s)**2 + eps
                linear(s) = s/3.0_wp
            else if (reach == 3) then
                call parabola(jump(s), jump(s + 1), 4 - s, eps, gain(s), beta(s))
                linear(s) = merge(1, merge(6, 3, s == 2), s == 1)/10.0_wp
            else if (.not. teno7) then
                call cubic(jump(s), jump(s + 1), jump(s + 2), 5 - s, eps, gain(s), beta(s))
                linear(s) = merge(1, merge(12, merge(18, 4, s == 3), s == 2), s == 1)/35.0_wp
            else if (s == 1) then
                call cubic(jump(s), jump(s + 1), jump(s + 2), 4, eps, gain(s), beta(s))
                linear(s) = 1.0_wp/35.0_wp
            else if (s == 5) then
                call cubic(jump(s - 1), jump(s), jump(s + 1), 1, eps, gain(s), beta(s))
                linear(s) = 4.0_wp/35.0_wp
            else
                call parabola(jump(s), jump(s + 1), 5 - s, eps, gain(s), beta(s))
                linear(s) = merge(3, merge(18, 9, s == 3), s == 2)/35.0_wp
            end if
        end do
    end subroutine uniform_stencils

    pure subroutine tabulated_stencils(jump, coefficients, eps, gain, beta, linear)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in) :: jump(num_jumps), coefficients(num_coefficients), eps
        real(wp), intent(out) :: gain(num_stencils), beta(num_stencils), linear(num_stencils)
        real(wp) :: form
        integer :: s, row, m, first

        do s = 1, reach
            first = 1 + (s - 1)*per_stencil
            linear(s) = coefficients(first)
            beta(s) = eps
            do row = 0, reach - 1
                form = 0.0_wp
                do m = 1, reach - 1
                    form = form + coefficients(first + row*(reach - 1) + m)*jump(s + m - 1)
                end do
                if (row == 0) then
                    gain(s) = 2.0_wp*form
                else
                    beta(s) = beta(s) + form**2
                end if
            end do
        end do
    end subroutine tabulated_stencils

    !> For each stencil, the product of all the others' values: their reciprocals up to a common factor, with no division.
    pure function of_others(values) result(products)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in) :: values(num_stencils)
        real(wp) :: products(num_stencils)
        integer :: s, other

        products = 1.0_wp
        do s = 1, num_stencils
            do other = 1, num_stencils
                if (other /= s) products(s) = products(s)*values(other)
            end do
        end do
    end function of_others

    pure function total_of(alpha) result(total)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in) :: alpha(num_stencils)
        real(wp) :: total
        integer :: s

        total = alpha(1)
        do s = 2, num_stencils
            total = total + alpha(s)
        end do
    end function total_of

    !> The mapped weights of two stencils, times a common factor that clears every division. They are sixth powers of
    !> `beta`, which is therefore scaled to start at 1e-40. With `eps` = 1e-16 a jump may then be 1e34, as at fifth order.
    pure function mapped_pair(beta, linear, eps) result(alpha)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in) :: beta(num_stencils), linear(num_stencils), eps
        real(wp) :: alpha(num_stencils), p(num_stencils), q(num_stencils)

        q = ((1.0e-40_wp/eps)*beta)**2
        p = q(num_stencils:1:-1)
        alpha = p*((linear*(1.0_wp - linear**2))*q**2 + (linear**2*(2.0_wp*linear - 1.0_wp))*(p*q) &
                   + (linear**2*(1.0_wp - linear))*p**2)
    end function mapped_pair

    !> The nonlinear weights, not yet normalised.
    pure subroutine nonlinear_weights(beta, linear, tuning, alpha)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in) :: beta(num_stencils), linear(num_stencils)
        real(wp), intent(in), contiguous :: tuning(:)
        real(wp), intent(out) :: alpha(num_stencils)
        real(wp) :: divisor(num_stencils), tau, scale, omega, d
        integer :: s

        if (weights == mapped_weights .and. num_stencils == 2) then
            alpha = mapped_pair(beta, linear, tuning(smoothness_floor))
            return
        end if
        tau = abs(beta(num_stencils) - beta(1))
        if (weights == teno_weights) then
            alpha = (1.0_wp + tau/beta)**6
            scale = tuning(teno_cutoff)*total_of(alpha)
            do s = 1, num_stencils
                alpha(s) = merge(0.0_wp, linear(s), alpha(s) < scale)
            end do
        else if (weights == z_weights .and. reach == 4) then
            alpha = linear*(1.0_wp + (tau/beta)**tuning(z_power))
        else if (weights == z_weights) then
            alpha = linear*((beta + tau)*of_others(beta))
        else
            alpha = linear*of_others(beta)**2
        end if
        if (weights /= mapped_weights) return

        scale = 1.0_wp/total_of(alpha)
        do s = 1, num_stencils
            omega = alpha(s)*scale
            d = linear(s)
            alpha(s) = omega*(d*(1.0_wp + d) + omega*(omega - 3.0_wp*d))
            divisor(s) = d**2 + omega*(1.0_wp - 2.0_wp*d)
        end do
        if (num_stencils > 2) alpha = alpha*of_others(divisor)  ! two stencils have the same divisor
    end subroutine nonlinear_weights

    !> The curvature at a face between cells of curvatures a and b: the minmod of a, b, 4a - b and 4b - a.
    pure function face_curvature(a, b)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in) :: a, b
        real(wp) :: face_curvature

        face_curvature = max(0.0_wp, min(a, b, 4.0_wp*a - b, 4.0_wp*b - a)) + min(0.0_wp, max(a, b, 4.0_wp*a - b, 4.0_wp*b - a))
    end function face_curvature

    pure function monotone_rise(rise, far_behind, behind, ahead, far_ahead)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in) :: rise, far_behind, behind, ahead, far_ahead
        real(wp) :: monotone_rise, upper_limit, median, large_curvature, lowest, highest

        upper_limit = 2.0_wp*behind
        median = 0.5_wp*(ahead - face_curvature(ahead - behind, far_ahead - ahead))
        large_curvature = 0.5_wp*behind + (4.0_wp/3.0_wp)*face_curvature(behind - far_behind, ahead - behind)
        lowest = max(min(0.0_wp, ahead, median), min(0.0_wp, upper_limit, large_curvature))
        highest = min(max(0.0_wp, ahead, median), max(0.0_wp, upper_limit, large_curvature))
        monotone_rise = min(max(rise, lowest), highest)
    end function monotone_rise

    !> Twice the rise to the downwind edge.
    pure function weno_gain(jump, coefficients, tuning) result(blend)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in) :: jump(num_jumps), coefficients(num_coefficients)
        real(wp), intent(in), contiguous :: tuning(:)
        real(wp) :: blend, gain(num_stencils), beta(num_stencils), linear(num_stencils), alpha(num_stencils)
        integer, parameter :: behind = max(reach - 1, 1), ahead = min(reach, num_jumps)

        if (tabulated_weno) then
            call tabulated_stencils(jump, coefficients, tuning(smoothness_floor), gain, beta, linear)
        else
            call uniform_stencils(jump, tuning(smoothness_floor), gain, beta, linear)
        end if
        call nonlinear_weights(beta, linear, tuning, alpha)
        gain = alpha*gain
        blend = total_of(gain)/total_of(alpha)
        if (monotonicity_preserving) then
            blend = 2.0_wp*monotone_rise(0.5_wp*blend, jump(1), jump(behind), jump(ahead), jump(num_jumps))
        end if
    end function weno_gain
end module weno
